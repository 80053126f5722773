/* Forks go on while other threads call popen and pthread_atfork, whose table grows under a lock
   that fork takes between handlers. The child can call both too. */
#include "cases/case.h"

static _Atomic bool done;

static bool pipe_works(void) {
    FILE *stream = popen("echo x", "r"); // NOLINT(cert-env33-c)
    return stream && fgetc(stream) == 'x' && pclose(stream) == 0;
}

static void *open_pipes(void *argument) {
    while (!done) REQUIRE(pipe_works());
    return argument;
}

static void *register_handlers(void *argument) {
    for (int i = 0; i < 20000 && !done; i++) REQUIRE(pthread_atfork(NULL, NULL, NULL) == 0);
    return argument;
}

int main(void) {
    watchdog(60);
    pthread_t threads[] = {start_thread(open_pipes, NULL), start_thread(register_handlers, NULL)};
    for (int i = 0; i < 20; i++) {
        int status;
        pid_t child = fork();
        if (child == 0) _exit(pthread_atfork(NULL, NULL, NULL) != 0 || !pipe_works());
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    done = true;
    for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], NULL);
    return verdict();
}
