/* A library for the other programs to open. */
#include <stdlib.h>

static void *volatile global;
static _Thread_local void *volatile own;

void plugin_leak(void) {
    global = malloc(4321);
    global = NULL;
}

void plugin_keep(void) {
    global = malloc(60);
    own = malloc(61);
}
