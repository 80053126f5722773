/* A double free stops the program whichever threads make the two calls. */
#include "../misuse.h"

static void *volatile block, *volatile other;
static size_t block_size;
static sem_t freed;

static void *free_both(void *stay) {
    warm_up(block_size);
    free(block);
    free(other);
    sem_post(&freed);
    if (stay) pause();
    return NULL;
}

static void prepare(size_t size) {
    sem_init(&freed, 0, 0);
    warm_up(size);
    block_size = size;
    block = victim(size);
    other = victim(size);
}

static void first_by_a_sleeping_thread(size_t size) {
    prepare(size);
    start_thread(free_both, &freed);
    sem_wait(&freed);
    free(block);
}

static void first_by_an_ended_thread(size_t size) {
    prepare(size);
    pthread_join(start_thread(free_both, NULL), NULL);
    free(block);
}

static sem_t ready, go;

static void *free_when_told(void *argument) {
    free(filled(100));
    sem_post(&ready);
    sem_wait(&go);
    free(block);
    _exit(0);
    return argument;
}

static void second_by_another_thread(size_t size) {
    sem_init(&ready, 0, 0);
    sem_init(&go, 0, 0);
    pthread_t thread = start_thread(free_when_told, NULL);
    sem_wait(&ready);
    prepare(size);
    free(block);
    free(other);
    sem_post(&go);
    pthread_join(thread, NULL);
}

int main(void) {
    CHECK_STOPS(first_by_a_sleeping_thread, 0, SIZE_MAX);
    CHECK_STOPS(first_by_an_ended_thread, 0, SIZE_MAX);
    CHECK_STOPS(second_by_another_thread, 0, SIZE_MAX);
    return verdict();
}
