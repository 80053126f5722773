/* Runs DWARF's call frame instructions for the three values that a backtrace needs. libgcc's
 * unwinder would be a dependency, may allocate under its own lock, and does not tell its rules, so
 * that they could not be cached. The formats are in the Linux Standard Base, "Exception Frames". */
#include "os/linux/unwind.h"

#include "os/linux/loader.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>

#if defined(__x86_64__)
enum { REGISTER_SP = 7, REGISTER_FP = 6 };
#elif defined(__i386__)
enum { REGISTER_SP = 4, REGISTER_FP = 5 };
#else
enum { REGISTER_SP = 31, REGISTER_FP = 29 };
#endif

typedef const unsigned char *cursor;

struct module {
    uintptr_t address;
    bool is_tarn;
    cursor index; /* .eh_frame_hdr */
};

static bool names_tarn(const char *name) {
    return name && (strstr(name, "libtarn.so") || strstr(name, "libtarn-malloc.so"));
}

static int try_module(struct dl_phdr_info *info, size_t size, void *context) {
    struct module *module = context;
    cursor index = NULL;
    bool inside = false;
    (void)size;
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
         part++) {
        uintptr_t start = info->dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_GNU_EH_FRAME) index = (cursor)start;
        if (part->p_type == PT_LOAD && module->address - start < part->p_memsz) inside = true;
    }
    if (inside) *module = (struct module){module->address, names_tarn(info->dlpi_name), index};
    return inside;
}

#ifdef DLFO_EH_SEGMENT_TYPE
/* In a static program, which has no loader, glibc allocates while it sets _dl_find_object up. Until
 * then that finds nothing, or faults. */
static void find_module(struct module *module) {
    struct dl_phdr_info program;
    if (!getauxval(AT_BASE) && loader_program(&program) &&
        try_module(&program, sizeof program, module))
        return;
    struct dl_find_object found;
    if (_dl_find_object((void *)module->address, &found) != 0) return;
    module->is_tarn = names_tarn(found.dlfo_link_map->l_name);
    module->index = found.dlfo_eh_frame;
}
#else
static void find_module(struct module *module) { loader_each(try_module, module); }
#endif

static uintptr_t read_leb(cursor *at, bool is_signed) {
    uint64_t value = 0;
    unsigned shift = 0, byte;
    do {
        byte = *(*at)++;
        value |= (uint64_t)(byte & 0x7f) << shift % 64;
        shift += 7;
    } while (byte & 0x80);
    if (is_signed && byte & 0x40 && shift < 64) value |= UINT64_MAX << shift;
    return (uintptr_t)value;
}

static intptr_t read_unsigned(cursor *at) { return (intptr_t)read_leb(at, false); }
static intptr_t read_signed(cursor *at) { return (intptr_t)read_leb(at, true); }

/* Little-endian, as all three architectures are. */
static uintptr_t read_fixed(cursor *at, size_t size) {
    uint64_t value = 0;
    memcpy(&value, *at, size);
    *at += size;
    return (uintptr_t)value;
}

/* Only lengths are read with this, and addresses skipped, so an encoding's base does not matter. */
static uintptr_t read_encoded(cursor *at, unsigned encoding) {
    static const unsigned char sizes[8] = {sizeof(void *), 0, 2, 4, 8};
    return sizes[encoding & 7] ? read_fixed(at, sizes[encoding & 7]) : read_leb(at, false);
}

/* The description of the last function that starts at or before the address. Every linker writes
 * the index as sorted pairs of 32-bit offsets. */
static cursor find_description(const struct module *module, uintptr_t *start) {
    enum { VERSION = 1, OFFSETS_FROM_INDEX = 0x3b };
    cursor at = module->index + 4;
    if (module->index[0] != VERSION || module->index[3] != OFFSETS_FROM_INDEX) return NULL;
    read_encoded(&at, module->index[1]);
    size_t low = 0, high = read_encoded(&at, module->index[2]);
    const struct { int32_t function, description; } *pairs = (const void *)at;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (pairs[middle].function <= (intptr_t)(module->address - (uintptr_t)module->index))
            low = middle + 1;
        else
            high = middle;
    }
    if (!low) return NULL;
    *start = (uintptr_t)module->index + (uintptr_t)(intptr_t)pairs[low - 1].function;
    return module->index + pairs[low - 1].description;
}

struct machine {
    uintptr_t location, target;
    intptr_t code_unit, data_unit, return_register;
    unsigned encoding;
    bool augmented;
    struct unwind_rule rule, initial, remembered[8];
    size_t depth;
};

static void set_saved(struct machine *machine, intptr_t number, intptr_t offset) {
    if (number == machine->return_register) machine->rule.return_address = offset;
    if (number == REGISTER_FP) machine->rule.frame_pointer = offset;
}

static void restore(struct machine *machine, intptr_t number) {
    const struct unwind_rule *initial = &machine->initial;
    set_saved(machine, number,
              number == REGISTER_FP ? initial->frame_pointer : initial->return_address);
}

static void set_base(struct machine *machine, intptr_t number) {
    machine->rule.kind = number == REGISTER_SP   ? TOP_FROM_SP
                         : number == REGISTER_FP ? TOP_FROM_FP
                                                 : TOP_UNKNOWN;
}

/* Compilers use one expression, for a realigned frame: "load from the frame pointer plus N". */
static void set_expression(struct machine *machine, cursor *at) {
    enum { REGISTER_PLUS = 0x70, LOAD = 0x06 };
    intptr_t length = read_unsigned(at);
    cursor part = *at;
    *at += length;
    machine->rule.kind = TOP_UNKNOWN;
    if (*part++ != REGISTER_PLUS + REGISTER_FP) return;
    machine->rule.top = read_signed(&part);
    if (*part == LOAD && part + 1 == *at) machine->rule.kind = TOP_SAVED_AT_FP;
}

enum instruction {
    NOP = 0x00,
    ADVANCE_1 = 0x02,
    ADVANCE_2,
    ADVANCE_4,
    OFFSET_EXTENDED,
    RESTORE_EXTENDED,
    UNDEFINED,
    SAME_VALUE,
    IN_REGISTER,
    REMEMBER_STATE,
    RESTORE_STATE,
    DEFINE_TOP,
    TOP_REGISTER,
    TOP_OFFSET,
    TOP_EXPRESSION,
    EXPRESSION,
    OFFSET_SIGNED,
    DEFINE_TOP_SIGNED,
    TOP_OFFSET_SIGNED,
    VALUE_EXPRESSION = 0x16,
    TOGGLE_SIGNING = 0x2d,
    ARGUMENTS_SIZE,
    ADVANCE = 0x40,
    OFFSET = 0x80,
    RESTORE = 0xc0, /* these have an operand in their low bits */
};

/* Returns false on what it does not know. */
static bool execute(struct machine *machine, cursor *at) {
    unsigned byte = *(*at)++, code = byte & 0xc0 ? byte & 0xc0 : byte;
    intptr_t operand = byte & 0x3f;
    switch (code) {
    case NOP:
    case TOGGLE_SIGNING: return true;
    case ARGUMENTS_SIZE: read_unsigned(at); return true;
    case ADVANCE_1:
    case ADVANCE_2:
    case ADVANCE_4:
        operand = (intptr_t)read_fixed(at, (size_t)1 << (code - ADVANCE_1)); /* fall through */
    case ADVANCE: machine->location += (uintptr_t)(operand * machine->code_unit); return true;
    case OFFSET_EXTENDED:
    case OFFSET_SIGNED: operand = read_unsigned(at); /* fall through */
    case OFFSET:
        set_saved(machine, operand,
                  (intptr_t)read_leb(at, code == OFFSET_SIGNED) * machine->data_unit);
        return true;
    case RESTORE_EXTENDED: operand = read_unsigned(at); /* fall through */
    case RESTORE: restore(machine, operand); return true;
    case UNDEFINED:
    case SAME_VALUE:
    case IN_REGISTER:
    case EXPRESSION:
    case VALUE_EXPRESSION:
        set_saved(machine, read_unsigned(at), 0);
        if (code >= IN_REGISTER) operand = read_unsigned(at);
        if (code >= EXPRESSION) *at += operand;
        return true;
    case REMEMBER_STATE:
        if (machine->depth == COUNT_OF(machine->remembered)) return false;
        machine->remembered[machine->depth++] = machine->rule;
        return true;
    case RESTORE_STATE:
        if (!machine->depth) return false;
        machine->rule = machine->remembered[--machine->depth];
        return true;
    case TOP_REGISTER: set_base(machine, read_unsigned(at)); return true;
    case DEFINE_TOP: set_base(machine, read_unsigned(at)); /* fall through */
    case TOP_OFFSET: machine->rule.top = read_unsigned(at); return true;
    case DEFINE_TOP_SIGNED: set_base(machine, read_unsigned(at)); /* fall through */
    case TOP_OFFSET_SIGNED: machine->rule.top = read_signed(at) * machine->data_unit; return true;
    case TOP_EXPRESSION: set_expression(machine, at); return true;
    default: return false;
    }
}

static bool run(struct machine *machine, cursor at, cursor end) {
    while (at < end && machine->location <= machine->target)
        if (!execute(machine, &at)) return false;
    return true;
}

/* Reads and runs the entry that several functions' descriptions have in common. */
static bool run_common(struct machine *machine, cursor at) {
    size_t length = read_fixed(&at, 4);
    cursor end = at + length;
    const char *letters = (const char *)at + 5;
    at = (cursor)letters + strlen(letters) + 1;
    machine->code_unit = read_unsigned(&at);
    machine->data_unit = read_signed(&at);
    machine->return_register = read_unsigned(&at);
    machine->augmented = *letters == 'z';
    if (!machine->augmented) return !*letters && run(machine, at, end);

    intptr_t extra = read_unsigned(&at);
    cursor instructions = at + extra;
    while (*++letters) {
        unsigned encoding = strchr("RPL", *letters) ? *at++ : 0;
        if (*letters == 'R') machine->encoding = encoding;
        if (*letters == 'P') read_encoded(&at, encoding);
        if (*letters == 'S') return false; /* a signal's frame */
    }
    return run(machine, instructions, end);
}

static bool run_description(struct machine *machine, cursor at) {
    size_t length = read_fixed(&at, 4);
    cursor end = at + length, common = at;
    common -= read_fixed(&at, 4);
    if (length == UINT32_MAX || !run_common(machine, common)) return false;
    machine->initial = machine->rule;
    read_encoded(&at, machine->encoding);
    if (machine->target - machine->location >= read_encoded(&at, machine->encoding)) return false;
    intptr_t extra = machine->augmented ? read_unsigned(&at) : 0;
    return run(machine, at + extra, end);
}

struct unwind_rule unwind_rule_at(uintptr_t address) {
    struct module module = {.address = address};
    struct machine machine = {.target = address};
    find_module(&module);
    cursor description = module.index ? find_description(&module, &machine.location) : NULL;
    if (!description || !run_description(&machine, description) || !machine.rule.return_address)
        machine.rule = (struct unwind_rule){.kind = TOP_UNKNOWN};
    machine.rule.in_tarn = module.is_tarn;
    return machine.rule;
}
