/* malloc_soak HOURS: a server's life, at one task a simulated second and as fast as it will go.
 *
 * A task holds 1 MiB for a minute, and a sixty-fourth of it lasts for half an hour. Every five
 * minutes the size of the blocks changes, and once an hour a batch job takes 256 MiB more.
 * Prints "LIVE RESIDENT" in bytes for each minute, and then whether half of the address space
 * that the process may use can still be had in one block: "granted" or "refused".
 * RESIDENT includes the huge pages that are partly purged, which the system has not got back. */
#include "support.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MINUTE = 60, HOUR = 60 * MINUTE, PHASE = 5 * MINUTE, LONG_LIFE = 30 * MINUTE };
enum { SIZES = 11, SURVIVAL = 64, JOB_START = 20 * MINUTE, JOB_END = 23 * MINUTE };
enum { MOST_HOURS = 1000, ADDRESS_SPACE_MIB = 4000 };

static uint64_t state = 1, live;

/* Avoids stdio, which would allocate. */
static uint64_t resident_bytes(void) {
    char text[128] = {0}, *second_field;
    int file = open("/proc/self/statm", O_RDONLY);
    if (file < 0 || read(file, text, sizeof text - 1) <= 0) fail("cannot read /proc/self/statm");
    close(file);
    strtoull(text, &second_field, 10);
    return strtoull(second_field, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE);
}

/* For the whole system, or 0 if the kernel does not count them. */
static uint64_t partly_purged_bytes(void) {
    static const char path[] =
        "/sys/kernel/mm/transparent_hugepage/hugepages-2048kB/stats/nr_anon_partially_mapped";
    char text[32] = {0};
    int file = open(path, O_RDONLY);
    if (file < 0) return 0;
    if (read(file, text, sizeof text - 1) <= 0) fail("cannot read nr_anon_partially_mapped");
    close(file);
    return strtoull(text, NULL, 10) * 2 * MIB;
}

static void print_sample(uint64_t partly_purged_before) {
    uint64_t held = resident_bytes(), partly_purged = partly_purged_bytes();
    if (partly_purged > partly_purged_before) held += partly_purged - partly_purged_before;
    printf("%llu %llu\n", (unsigned long long)live, (unsigned long long)held);
}

static void allocate(size_t bytes, size_t least, chain **most, chain **few) {
    for (uint64_t goal = live + bytes; live < goal;) {
        size_t size = spread_size(&state, least, 1);
        chain_add(below(&state, SURVIVAL) ? most : few, size);
        live += size;
    }
}

static void run_second(long second) {
    static chain *tasks[MINUTE], *survivors[LONG_LIFE], *job;
    chain **task = &tasks[second % MINUTE], **lasting = &survivors[second % LONG_LIFE];
    live -= chain_free(task) + chain_free(lasting);
    allocate(MIB, (size_t)48 << (second / PHASE * 4 % SIZES), task, lasting);
    if (second % HOUR == JOB_START) allocate(256 * MIB, 512, &job, &job);
    if (second % HOUR == JOB_END) live -= chain_free(&job);
}

int main(int argc, char **argv) {
    char *end = NULL;
    long hours = argc == 2 ? strtol(argv[1], &end, 10) : 0;
    if (hours < 1 || hours > MOST_HOURS || *end) {
        fprintf(stderr, "usage: malloc_soak HOURS, from 1 to %d\n", MOST_HOURS);
        return 2;
    }
    /* Without a limit, the kernel would grant the last block however the heap had spread. */
    rlim_t space = (rlim_t)ADDRESS_SPACE_MIB * MIB;
    if (setrlimit(RLIMIT_AS, &(struct rlimit){space, space})) fail("cannot limit address space");

    uint64_t partly_purged_before = partly_purged_bytes();
    for (long second = 0; second < hours * HOUR; second++) {
        run_second(second);
        if (second % MINUTE == MINUTE - 1) print_sample(partly_purged_before);
    }
    puts(malloc(space / 2) ? "granted" : "refused");
    return 0;
}
