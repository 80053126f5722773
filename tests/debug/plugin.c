/* A library for subject.cpp to open. */
#include <stdlib.h>

void *volatile plugin_block;

void plugin_leak(void) { plugin_block = malloc(4321); }
