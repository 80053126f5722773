/* A fixed heap with guards on, and a hook that hears of misuse. */
#include <tarn/fixed.h>

#include <stdio.h>

static unsigned char memory[16 * 1024];

static void on_error(tarn_fixed_error error, const void *address, void *context) {
    printf("heap: %s at %p\n", tarn_fixed_error_text(error), address);
    ++*(int *)context;
}

int main(void) {
    int errors = 0;
    tarn_fixed_options options = {.on_error = on_error, .context = &errors, .guards = true};
    tarn_fixed *heap = tarn_fixed_init_with(memory, sizeof memory, &options);
    if (!heap) return 1;

    char *first = tarn_fixed_alloc(heap, 32), *second = tarn_fixed_alloc(heap, 32);
    if (!first || !second) return 1;

    tarn_fixed_free(heap, first);
    tarn_fixed_free(heap, first); /* "double free" */
    second[32] = 0;
    tarn_fixed_free(heap, second); /* "write past a block" */
    return errors == 2 ? 0 : 1;
}
