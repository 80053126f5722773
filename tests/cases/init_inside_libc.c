/* The first allocation may come before any constructor, from inside atexit with its
   lock held, and after the 32 thread keys that need no allocation are taken. */
#include "case.h"

static pthread_key_t keys[40];
static void *early_block;

static void nothing(void) {}

BEFORE_CONSTRUCTORS(earliest) {
    watchdog(2);
    for (int i = 0; i < 40; i++) pthread_key_create(&keys[i], free);
    for (int i = 0; i < 100; i++) atexit(nothing);
    early_block = filled(1000);
}

static void *body(void *arg) {
    pthread_setspecific(keys[39], arg);
    pthread_setspecific(keys[35], filled(64));
    return NULL;
}

int main(void) {
    int threads = 0;
    for (; threads < 20; threads++) {
        pthread_join(start_thread(body, filled(64)), NULL);
    }
    free(early_block);
    printf("%d threads clean\n", threads);
    return 0;
}
