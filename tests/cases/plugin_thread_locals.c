/* The loader allocates a plugin's thread-local storage on first use, and frees it under its own
   locks, after the thread's last destructor. Loading and unloading meanwhile neither hangs nor
   leaks: 400 threads with 256 KiB each add under 32 MiB. */
#include "case.h"

static void *body(void *argv) {
    void *plugin = open_plugin(argv);
    void (*use_storage)(void) = dlsym(plugin, "use_storage");
    REQUIRE(use_storage);
    use_storage();
    dlclose(plugin);
    return NULL;
}

int main(int argc, char **argv) {
    (void)argc;
    watchdog(PATIENCE);
    double base = rss_mib();
    for (int round = 0; round < 50; round++) {
        pthread_t threads[8];
        for (int i = 0; i < 8; i++) threads[i] = start_thread(body, argv);
        for (int i = 0; i < 8; i++) pthread_join(threads[i], NULL);
    }
    double grown = rss_mib() - base;
    printf("%.0f MiB grown\n", grown);
    return grown >= 32;
}
