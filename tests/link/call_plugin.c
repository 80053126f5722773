/* call_plugin LIBRARY: a C program that loads a plugin privately, and lets it check itself. */
#include "cases/case.h"

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    void *plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    if (!plugin) give_up(__LINE__, dlerror());
    int (*wrong_forms)(void) = dlsym(plugin, "wrong_forms");
    CHECK(wrong_forms() == 0);
    return verdict();
}
