/* malloc_workloads [NAME]: runs one workload and prints its checksum, or lists them all. */
#include "workloads.h"

static const struct {
    const char *name;
    uint64_t (*run)(void);
} workloads[] = {
    {"batch", batch},         {"trees", trees},       {"shuffle", shuffle}, {"churn", churn},
    {"churn-big", churn_big}, {"handover", handover}, {"crowd", crowd},     {"pipeline", pipeline},
    {"buffers", buffers},     {"large", large},       {"grow", grow},       {"exchange", exchange},
    {"blocks", blocks},       {"scratch", scratch},   {"sparse", sparse},   {"cache", cache},
    {"swing", swing},         {"shift", shift},       {"brief", brief},     {"turns", turns},
    {"sleepers", sleepers},   {"sharing", sharing},   {"zeroed", zeroed},   {"aligned", aligned},
    {"rows", rows},           {"columns", columns},   {"matrix", matrix},   {"trims", trims},
    {"seesaw", seesaw},       {"thinning", thinning}, {"images", images},   {"heirs", heirs},
    {"numbers", numbers},
};

int main(int argc, char **argv) {
    for (size_t i = 0; argc == 2 && i < COUNT_OF(workloads); i++)
        if (strcmp(argv[1], workloads[i].name) == 0) {
            printf("%llu\n", (unsigned long long)workloads[i].run());
            return 0;
        }
    if (argc > 1) fputs("usage: malloc_workloads [NAME], where NAME is one of\n", stderr);
    for (size_t i = 0; i < COUNT_OF(workloads); i++)
        fprintf(argc > 1 ? stderr : stdout, "%s\n", workloads[i].name);
    return argc > 1 ? 2 : 0;
}
