#include "engine.h"

#include "runtime/options.h"

#include <stdio.h>
#include <sys/mman.h>

enum { PATIENCE_SECONDS = 240 };

int run_forked(void (*body)(void **), void **state) {
    int status;
    fflush(NULL);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", true);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        setvbuf(stdout, NULL, _IONBF, 0);
        alarm(PATIENCE_SECONDS);
        body(state);
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void run_fresh(void **test) { assert_int_equal(run_forked((CMUnitTestFunction)*test, NULL), 0); }

void *run_on_thread(void *(*body)(void *), void *argument) {
    pthread_t thread;
    void *result;
    assert_int_equal(pthread_create(&thread, NULL, body, argument), 0);
    assert_int_equal(pthread_join(thread, &result), 0);
    return result;
}

_Atomic size_t os_calls[OS_PROTECT + 1];
static unsigned failing_calls;

static bool count_and_fail(enum os_call call) {
    os_calls[call]++;
    return failing_calls >> call & 1;
}

void fail_os_calls(unsigned calls) {
    failing_calls = calls;
    os_should_fail = count_and_fail;
}

bool holds_only(const void *start, int byte, size_t size) {
    const unsigned char *bytes = start;
    return !size || (bytes[0] == byte && memcmp(bytes, bytes + 1, size - 1) == 0);
}

void *filled(size_t size, int byte) {
    void *block = tarn_malloc(size);
    assert_non_null(block);
    return memset(block, byte, size);
}

void use_options(const char *text) {
    options_read(text);
    page_settings.retain = options.retain;
    page_settings.huge_pages = options.huge_pages;
}

size_t bytes_in_core(const void *start, size_t size) {
    size += (uintptr_t)start % os_page_size;
    start = (void *)align_down((uintptr_t)start, os_page_size);
    size_t pages = (size + os_page_size - 1) / os_page_size, count = 0;
    unsigned char *in_core = malloc(pages);
    assert_true(os_resident((void *)start, pages * os_page_size, in_core));
    for (size_t i = 0; i < pages; i++) count += in_core[i] & 1;
    free(in_core);
    return count * os_page_size;
}

bool is_mapped(const void *address) {
    return msync((void *)((uintptr_t)address & -os_page_size), 1, MS_ASYNC) == 0;
}

bool has_vm_flag(const void *address, const char *flag) {
    FILE *maps = fopen("/proc/self/smaps", "r");
    assert_non_null(maps);
    bool inside = false, found = false;
    for (char line[512], *rest; fgets(line, sizeof line, maps);) {
        uintptr_t start = strtoul(line, &rest, 16);
        if (*rest == '-')
            inside = (uintptr_t)address - start < strtoul(rest + 1, NULL, 16) - start;
        else if (inside && strncmp(line, "VmFlags:", 8) == 0)
            found = strstr(line + 8, flag);
    }
    fclose(maps);
    return found;
}
