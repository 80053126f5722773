/* Every allocating function of the C library is served by the same heap, so its blocks
   can be measured, resized and freed. Each is tried in a child of its own. */
#include "case.h"

static const char *names[] = {"valloc", "pvalloc",  "memalign", "reallocarray",
                              "strdup", "realpath", "asprintf"};

static void *make(int which) {
    char *text = NULL;
    switch (which) {
    case 0: return valloc(100);
    case 1: return pvalloc(100);
    case 2: return memalign(256, 100);
    case 3: return reallocarray(NULL, 10, 10);
    case 4: return strdup("text");
    case 5: return realpath("/", NULL);
    default: return asprintf(&text, "%d", 1) < 0 ? NULL : text;
    }
}

int main(void) {
    int broken = 0;
    for (int which = 0; which < 7; which++) {
        int status = 1;
        fflush(stdout);
        pid_t child = fork();
        if (child < 0) return 2;
        if (child == 0) {
            alarm(1);
            void *p = make(which);
            if (!p || malloc_usable_size(p) < 2) _exit(1);
            free(resized(p, 20000));
            _exit(0);
        }
        waitpid(child, &status, 0);
        if (status) broken++, printf("%s: ", names[which]);
    }
    printf("%d of 7 broken\n", broken);
    return broken != 0;
}
