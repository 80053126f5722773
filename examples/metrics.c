/* What a service's own /metrics endpoint does, and options from code. */
#include <tarn/tarn.h>

#include <stdio.h>
#include <string.h>

/* The caller frees the text. */
static char *metrics_text(void) {
    for (size_t room = 4096;; room *= 2) {
        char *text = tarn_malloc(room);
        size_t length = text ? tarn_stats_metrics(text, room) : 0;
        if (length && length < room) return text;
        tarn_free(text);
        if (!length) return NULL;
    }
}

int main(void) {
    if (tarn_configure("limit=1G") != 0) return 1;
    char *text = metrics_text();
    if (!text) return 1;
    fputs(text, stdout);
    bool has_limit = strstr(text, "\ntarn_limit_bytes 1073741824\n");
    tarn_free(text);
    return !has_limit;
}
