/* Strings in an arena. They need no alignment, so they are packed. */
#include <tarn/arena.h>

#include <stdio.h>
#include <string.h>

static char *copy(tarn_arena *arena, const char *text, size_t length) {
    char *block = tarn_arena_aligned_alloc(arena, 1, length + 1);
    if (!block) return NULL;
    block[length] = '\0';
    return memcpy(block, text, length);
}

char *tarn_arena_strdup(tarn_arena *arena, const char *text) {
    return copy(arena, text, strlen(text));
}

char *tarn_arena_strndup(tarn_arena *arena, const char *text, size_t most) {
    return copy(arena, text, strnlen(text, most));
}

/* A short result is formatted once, and a long one twice. */
char *tarn_arena_vprintf(tarn_arena *arena, const char *format, va_list arguments) {
    char short_text[512];
    va_list copied;
    va_copy(copied, arguments);
    int length = vsnprintf(short_text, sizeof short_text, format, copied);
    va_end(copied);
    if (length < 0) return NULL;
    size_t size = (size_t)length + 1;
    if (size <= sizeof short_text) return copy(arena, short_text, size - 1);

    char *text = tarn_arena_aligned_alloc(arena, 1, size);
    if (!text || vsnprintf(text, size, format, arguments) >= 0) return text;
    tarn_arena_free(arena, text, size);
    return NULL;
}

char *tarn_arena_printf(tarn_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = tarn_arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return text;
}
