/* A pool with hooks, in a static buffer. */
#include <tarn/pool.h>

#include <stdio.h>

struct job {
    FILE *scratch;
};

static bool open_job(void *object, void *open) {
    struct job *job = object;
    job->scratch = tmpfile();
    *(int *)open += job->scratch != NULL;
    return job->scratch;
}

static void close_job(void *object, void *open) {
    fclose(((struct job *)object)->scratch);
    --*(int *)open;
}

int main(void) {
    int open = 0;

    static char memory[TARN_POOL_BUFFER_SIZE(sizeof(struct job), 8)];
    tarn_pool_options options = {.construct = open_job, .finalize = close_job, .context = &open};
    tarn_pool *jobs = tarn_pool_create_in(memory, sizeof memory, sizeof(struct job), &options);
    if (!jobs) return 1;

    for (int i = 0; i < 8; i++)
        if (!tarn_pool_alloc(jobs)) return 1;
    printf("%d files are open\n", open);

    tarn_pool_destroy(jobs); /* closes them */
    return open != 0;
}
