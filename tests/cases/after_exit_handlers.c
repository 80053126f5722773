/* The heap works to the very end: in exit handlers, in destructors, in threads that are still
   running, and in the flush of streams that follows every library's destructors. */
#include "case.h"

static void *old_block;
static int stages;

static void *churn(void *argument) {
    for (;;) use_sizes_up_to(64 * KIB);
    return argument;
}

static void *brief(void *argument) {
    for (int i = 0; i < 20; i++) use_sizes_up_to(64 * KIB);
    return argument;
}

__attribute__((destructor)) static void stage(void) {
    use_sizes_up_to(8 * MIB);
    stages++;
}

static ssize_t last_flush(void *cookie, const char *bytes, size_t size) {
    (void)cookie, (void)bytes, (void)size;
    stage();
    REQUIRE(stages == 3 && holds_only(old_block, FILL, 1000));
    free(old_block);
    pthread_join(start_thread(brief, NULL), NULL);
    _exit(write(STDOUT_FILENO, "usable to the end\n", 18) != 18);
}

int main(void) {
    watchdog(PATIENCE);
    old_block = filled(1000);
    atexit(stage);
    FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = last_flush});
    REQUIRE(stream && fputc('.', stream) == '.');
    start_thread(churn, NULL);
    return 1; /* only last_flush can pass the case */
}
