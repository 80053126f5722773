/* The runtime may be a shared library, or be loaded later and privately by a plugin, or be linked
 * statically into the program or a plugin. In that case it has only the parts that they refer to,
 * which need not include the function that throws std::bad_alloc, nor even that class. */
#include "override/cxx_runtime.h"

#include "os/message.h"
#include "override/new.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>

/* The names are those of the Itanium C++ ABI. */
#define EACH_PART(PART)                                                                            \
    PART(get_new_handler, "_ZSt15get_new_handlerv")                                                \
    PART(throw_bad_alloc, "_ZSt17__throw_bad_allocv")                                              \
    PART(allocate_exception, "__cxa_allocate_exception")                                           \
    PART(throw_exception, "__cxa_throw")                                                           \
    PART(bad_alloc_table, "_ZTVSt9bad_alloc")                                                      \
    PART(exception_type, "_ZTISt9exception")                                                       \
    PART(derived_type_table, "_ZTVN10__cxxabiv120__si_class_type_infoE")

/* These weak references also make a program export the parts that it has. */
#define DECLARE(name, symbol) extern char linked_##name[] __asm__(symbol) __attribute__((weak));
EACH_PART(DECLARE)

struct runtime {
#define FIELD(name, symbol) void *name; /* NOLINT(bugprone-macro-parentheses) */
    EACH_PART(FIELD)
};

static struct runtime runtime_in(void *library) {
#define LOOK_UP(name, symbol) dlsym(library, symbol),
    return (struct runtime){EACH_PART(LOOK_UP)};
}

static bool can_throw(const struct runtime *runtime) {
    return runtime->throw_bad_alloc || (runtime->allocate_exception && runtime->throw_exception &&
                                        runtime->exception_type && runtime->derived_type_table);
}

struct search {
    size_t skip;
    char path[PATH_MAX];
};

static int copy_path(struct dl_phdr_info *module, size_t size, void *context) {
    struct search *search = context;
    (void)size;
    if (search->skip--) return 0;
    snprintf(search->path, sizeof search->path, "%s", module->dlpi_name);
    return 1;
}

/* Shows `visit` each loaded module until it returns true. Each takes a walk of its own, since
 * dlopen may not be called under the walk's lock. */
static bool any_module(bool (*visit)(void *module, void *context), void *context) {
    struct search search;
    for (size_t i = 0; search.skip = i, dl_iterate_phdr(copy_path, &search); i++) {
        void *module = dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
        bool found = module && visit(module, context);
        if (module) dlclose(module);
        if (found) return true;
    }
    return false;
}

static bool has_runtime(void *module, void *runtime) {
    *(struct runtime *)runtime = runtime_in(module);
    return can_throw(runtime);
}

static struct runtime runtime_find(void) {
#define LINKED(name, symbol) linked_##name,
    struct runtime runtime = {EACH_PART(LINKED)};
    if (can_throw(&runtime) || any_module(has_runtime, &runtime)) return runtime;

    /* The program hides its runtime, but catches what another copy throws. */
    void *copy = dlopen("libstdc++.so.6", RTLD_LAZY);
    return copy ? runtime_in(copy) : runtime;
}

struct wanted {
    const char *symbol;
    void *own, *found;
};

static bool has_other_definition(void *module, void *context) {
    struct wanted *wanted = context;
    wanted->found = dlsym(module, wanted->symbol);
    return wanted->found && wanted->found != wanted->own;
}

/* A runtime that was loaded privately may go again, so only the next in line is remembered. */
void *cxx_original(const char *symbol, void *own, void *_Atomic *remembered) {
    struct wanted wanted = {symbol, own, load_relaxed(remembered)};
    if (!wanted.found) store_relaxed(remembered, wanted.found = dlsym(RTLD_NEXT, symbol));
    return wanted.found || any_module(has_other_definition, &wanted) ? wanted.found : NULL;
}

/* A class's virtual table, as std::exception lays it out. Objects point at `destroy`. */
struct exception_table {
    ptrdiff_t offset;
    const void *type;
    void (*destroy)(void *), (*destroy_and_free)(void *);
    const char *(*what)(const void *);
};

static void destroy_nothing(void *object) { (void)object; }

static const char *describe(const void *object) {
    (void)object;
    return "std::bad_alloc";
}

/* If the runtime lacks the class, the program can know it only as a std::exception, and the
 * exception brings along its own description as a class derived from that. */
static void throw_by_hand(const struct runtime *runtime) {
    struct exception {
        const void *functions;
        struct exception_table table;
        struct {
            const void *functions, *name, *base;
        } type;
    };
    struct exception *exception =
        ((void *(*)(size_t))runtime->allocate_exception)(sizeof *exception);
    exception->type.functions = &((struct exception_table *)runtime->derived_type_table)->destroy;
    exception->type.name = "St9bad_alloc";
    exception->type.base = runtime->exception_type;
    exception->table =
        (struct exception_table){0, &exception->type, destroy_nothing, destroy_nothing, describe};
    const struct exception_table *table =
        runtime->bad_alloc_table ? runtime->bad_alloc_table : &exception->table;
    exception->functions = &table->destroy;
    ((void (*)(void *, const void *, void (*)(void *)))runtime->throw_exception)(
        exception, table->type, table->destroy);
}

void cxx_new_failed(size_t size, unsigned earlier_failures) {
    typedef void procedure(void);
    struct runtime runtime = runtime_find();
    procedure *handler =
        runtime.get_new_handler ? ((procedure * (*)(void)) runtime.get_new_handler)() : NULL;
    enum new_step step = new_step_after(earlier_failures, handler);
    if (step == NEW_TRY_AGAIN) return;
    if (step == NEW_CALL_HANDLER)
        handler();
    else if (runtime.throw_bad_alloc)
        ((procedure *)runtime.throw_bad_alloc)();
    else if (can_throw(&runtime))
        throw_by_hand(&runtime);
    else
        message_stop("new is out of memory for %zu bytes, and cannot throw", size);
}
