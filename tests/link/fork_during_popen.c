/* fork lets a popen that is under way finish before it locks the heap. */
#include "cases/case.h"

int popen_stage(void);

static void *body(void *argument) {
    REQUIRE(!popen("true", "r")); // NOLINT(cert-env33-c)
    return argument;
}

int main(void) {
    watchdog(20);
    pthread_t thread = start_thread(body, NULL);
    while (!popen_stage()) usleep(1000);
    int status;
    pid_t child = fork();
    if (child == 0) _exit(popen_stage() != 2);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    pthread_join(thread, NULL);
    return verdict();
}
