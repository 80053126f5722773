/* The allocator brings no C++ runtime into a C program. When that program later loads a C++ plugin
   privately, a failing new there still calls the plugin's new-handler and throws bad_alloc. */
#include "case.h"

int main(int argc, char **argv) {
    (void)argc;
    CHECK(dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD) == NULL);
    int (*wrong_forms)(void) = dlsym(open_plugin(argv), "wrong_forms");
    REQUIRE(wrong_forms);
    CHECK(wrong_forms() == 0);
    return verdict();
}
