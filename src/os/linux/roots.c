/* The mappings of the process, and which parts of them are stacks that nobody uses. */
#include "os/roots.h"

#include "os/linux/pause.h"
#include "os/linux/proc.h"
#include "os/stack.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#ifdef __GLIBC__
extern void *__libc_stack_end; // NOLINT(bugprone-reserved-identifier)

/* The arguments and the environment lie above this. */
static const void *above_first_frame(void) { return __libc_stack_end; }

/* Then only glibc's own frames lie between `exit` and the entry point. */
const void *os_stack_after_main(void) {
    enum { STARTING_FRAMES = __GLIBC_PREREQ(2, 34) ? 3 : 2, SHORT_FUNCTION = 64 };
    void *frames[16];
    size_t depth = os_stack_capture(frames, COUNT_OF(frames));
    bool returned =
        depth > STARTING_FRAMES &&
        (uintptr_t)frames[depth - 1] - getauxval(AT_ENTRY) <= SHORT_FUNCTION &&
        (uintptr_t)frames[depth - 1 - STARTING_FRAMES] - (uintptr_t)exit <= SHORT_FUNCTION;
    return returned ? above_first_frame() : NULL;
}
#else
static const void *above_first_frame(void) { return NULL; }
const void *os_stack_after_main(void) { return NULL; }
#endif

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/* Reading a device's memory can have effects. */
static bool is_device(const char *name) {
    return starts_with(name, "anon_inode:") || starts_with(name, "/sys/") ||
           (starts_with(name, "/dev/") && !starts_with(name, "/dev/zero") &&
            !starts_with(name, "/dev/shm/") && !starts_with(name, "/dev/hugepages/"));
}

/* A line is START-END ACCESS OFFSET DEVICE INODE NAME. Memory without a file may have been written
 * before it was made read-only. */
static void visit_line(char *line, os_range_visitor *visit, void *context) {
    uintptr_t start = (uintptr_t)strtoull(line, &line, 16);
    uintptr_t end = (uintptr_t)strtoull(line + 1, &line, 16);
    const char *access = line + 1, *name = access;
    for (int field = 0; field < 4; field++) {
        name += strcspn(name, " ");
        name += strspn(name, " ");
    }
    bool anonymous = !*name || starts_with(name, "[anon");
    if (access[0] != 'r' || (access[1] != 'w' && !anonymous) || is_device(name)) return;

    if (getauxval(AT_RANDOM) - start < end - start) {
        uintptr_t used =
            first_thread_has_ended() ? (uintptr_t)above_first_frame() : paused_stack_in(start, end);
        if (used > start && used < end) start = used;
    }
    visit((struct os_range){(const void *)start, end - start}, context);
}

/* Once the first thread has ended, /proc/self knows nothing of the process's memory. */
int os_each_mapping(os_range_visitor *visit, void *context) {
    const char *path = first_thread_has_ended() ? "/proc/thread-self/maps" : "/proc/self/maps";
    long file = system_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC), size;
    if (file < 0) return (int)-file;
    char text[1024], line[128];
    size_t length = 0;
    while ((size = system_call(SYS_read, file, text, sizeof text)) > 0)
        for (char *letter = text; letter < text + size; letter++) {
            if (*letter == '\n') {
                line[length] = 0;
                visit_line(line, visit, context);
                length = 0;
            } else if (length < sizeof line - 1) {
                line[length++] = *letter;
            }
        }
    system_call(SYS_close, file);
    return (int)-size;
}

bool os_has_swapped(void) {
    static const char label[] = "\nVmSwap:";
    char text[2048];
    read_text("/proc/thread-self/status", text, sizeof text);
    const char *amount = strstr(text, label);
    return !amount || strtoul(amount + strlen(label), NULL, 10) != 0;
}

/* glibc's record has the start, the size and twice the size of the guard. Further down it has a
 * word that points to itself, which a copy or a coroutine library's record would not. */
bool os_stack_described_at(struct os_peeker *peeker, uintptr_t address, uintptr_t lowest,
                           struct os_stack *stack) {
    struct {
        uintptr_t before[2 * KIB / sizeof(uintptr_t)], start, size, guard, reported_guard;
    } record;
    uintptr_t first = address - sizeof record.before;
    if (!os_peek(peeker, &record, (const void *)first, sizeof record) || first < record.start ||
        record.guard % (4 * KIB) || record.guard >= record.size ||
        record.reported_guard > record.guard || record.start + record.guard < lowest ||
        !record.start)
        return false;
    bool genuine = false;
    for (size_t i = 0; i < COUNT_OF(record.before); i++)
        genuine |= record.before[i] == first + i * sizeof(uintptr_t);

    /* A stack without a guard may be the program's own memory, and in use for something else. */
    uintptr_t end = record.start + record.size, used = paused_stack_in(record.start, address);
    bool ended = !used && record.guard && no_thread_lives_in(record.start, end);
    if (!genuine || (!used && !ended)) return false;
    stack->unused =
        (struct os_range){(const void *)record.start, (ended ? address : used) - record.start};
    stack->record = (struct os_range){(const void *)first, ended ? sizeof record.before : 0};
    return true;
}
