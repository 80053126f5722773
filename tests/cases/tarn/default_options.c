/* A program's tarn_default_options hold from the first allocation, and TARN_OPTIONS overrides them.
 * The argument is the limit to expect, in MiB. */
#include "../case.h"

#include <tarn/malloc.h>

const char *tarn_default_options = "limit=64M";

static bool refused_early;

BEFORE_CONSTRUCTORS(ask_for_too_much) { refused_early = !malloc(256 * MIB); }

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    CHECK(refused_early);
    CHECK(tarn_set_limit(0) == strtoul(argv[1], NULL, 10) * MIB);
    return verdict();
}
