/* Where the kernel refuses a plain mapping of four times RAM plus swap, malloc refuses
   it too, so the caller sees NULL now instead of being killed later. Nothing is touched. */
#include "case.h"

#include <sys/sysinfo.h>

int main(void) {
    struct sysinfo info;
    if (sysinfo(&info)) return 2;
    size_t size = 4 * ((size_t)info.totalram + info.totalswap) * info.mem_unit;
    if (mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
        skip("the kernel grants any mapping");
    int granted = malloc(size) != NULL;
    printf("%zu GiB %s\n", size >> 30, granted ? "granted" : "refused");
    return granted;
}
