/* Tracers, sandboxes and fake clocks wrap functions of the C library, and their wrappers allocate.
   An allocator that calls one while it starts or holds a lock recurses for ever, or deadlocks. */
#include "case.h"

#include <sched.h>
#include <stdarg.h>

static void *wrapped(const char *name) {
    static _Thread_local int depth;
    if (++depth > 8) {
        (void)!write(STDOUT_FILENO, name, strlen(name));
        _exit(write(STDOUT_FILENO, " recursed\n", 10) ? 1 : 2);
    }
    use_sizes_up_to(256 * KIB);
    void *function = dlsym(RTLD_NEXT, name);
    depth--;
    return function;
}

#define REAL(name) ((__typeof__(&(name)))wrapped(#name))

void *mmap(void *at, size_t size, int protection, int flags, int file, off_t offset) {
    return REAL(mmap)(at, size, protection, flags, file, offset);
}
int munmap(void *at, size_t size) { return REAL(munmap)(at, size); }
int madvise(void *at, size_t size, int advice) { return REAL(madvise)(at, size, advice); }
int mprotect(void *at, size_t size, int protection) { return REAL(mprotect)(at, size, protection); }
char *getenv(const char *name) { return REAL(getenv)(name); }
char *secure_getenv(const char *name) { return REAL(secure_getenv)(name); }
long sysconf(int name) { return REAL(sysconf)(name); }
ssize_t read(int file, void *buffer, size_t size) { return REAL(read)(file, buffer, size); }
int close(int file) { return REAL(close)(file); }
int clock_gettime(clockid_t which, struct timespec *now) { return REAL(clock_gettime)(which, now); }
int sched_yield(void) { return REAL(sched_yield)(); }
int pthread_mutex_lock(pthread_mutex_t *mutex) { return REAL(pthread_mutex_lock)(mutex); }
int pthread_once(pthread_once_t *once, void (*run)(void)) { return REAL(pthread_once)(once, run); }
int pthread_key_create(pthread_key_t *key, void (*destructor)(void *)) {
    return REAL(pthread_key_create)(key, destructor);
}
int pthread_setspecific(pthread_key_t key, const void *value) {
    return REAL(pthread_setspecific)(key, value);
}

void *mremap(void *at, size_t size, size_t new_size, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    void *target = flags & MREMAP_FIXED ? va_arg(rest, void *) : NULL;
    va_end(rest);
    return REAL(mremap)(at, size, new_size, flags, target);
}

/* dlsym may need this one, so it does the work itself. */
size_t strlen(const char *text) {
    size_t length = 0;
    free(malloc(1));
    while (text[length]) length++;
    return length;
}

BEFORE_CONSTRUCTORS(earliest) { watchdog(PATIENCE); }

static void *body(void *argument) {
    for (int i = 0; i < 100; i++) use_sizes_up_to(64 * KIB);
    use_sizes_up_to(16 * MIB);
    free(resized(filled(40 * MIB), 200 * MIB));
    malloc_trim(0);
    return argument;
}

int main(void) {
    pthread_t thread = start_thread(body, NULL);
    body(NULL);
    pthread_join(thread, NULL);
    CHECK(child_allocates());
    return verdict();
}
