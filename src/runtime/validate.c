#include "central/central.h"
#include "page/page.h"
#include "runtime/world.h"
#include "tcache/registry.h"

void world_validate(void) {
    world_stop();
    pages_validate();
    central_validate();
    tcaches_validate();
    world_resume();
}
