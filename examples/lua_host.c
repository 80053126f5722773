/* A host that gives each Lua script a heap with a limit. */
#include <tarn/heap.h>

#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>

static void *allocate(void *heap, void *block, size_t old_size, size_t size) {
    (void)old_size;
    return block || size ? tarn_heap_realloc(heap, block, size) : NULL;
}

/* Lua may raise an error wherever it allocates, so even this runs under lua_pcall. */
static int load_and_call(lua_State *lua) {
    const char *script = lua_touserdata(lua, 1);
    luaL_openlibs(lua);
    if (luaL_loadstring(lua, script) != LUA_OK) return lua_error(lua);
    lua_call(lua, 0, 0);
    return 0;
}

/* Returns Lua's status, which is LUA_ERRMEM for a script that needs more than the limit. */
static int run(const char *name, const char *script, size_t limit) {
    tarn_heap *heap = tarn_heap_create(&(tarn_heap_options){.limit = limit, .name = name});
    lua_State *lua = heap ? lua_newstate(allocate, heap) : NULL;
    int status = LUA_ERRMEM;
    if (lua) {
        lua_pushcfunction(lua, load_and_call);
        lua_pushlightuserdata(lua, (void *)script);
        status = lua_pcall(lua, 1, 0, 0);
        const char *error = lua_type(lua, -1) == LUA_TSTRING ? lua_tostring(lua, -1) : "failed";
        printf("%s: %s, with a peak of %zu KiB\n", name, status == LUA_OK ? "done" : error,
               tarn_heap_get_stats(heap).peak >> 10);
        lua_close(lua); /* runs the script's finalisers, which close its files */
    }
    tarn_heap_destroy(heap);
    return status;
}

static const char small[] = "assert(('tarn'):upper() == 'TARN')";

static const char greedy[] = "local all = {} for i = 1, math.huge do all[i] = {i} end";

/* It fills the heap with small tables, keeps one in fifty, and then needs the room for strings. */
static const char shifting[] =
    "local all, kept\n"
    "pcall(function() while true do all = {all} end end)\n"
    "local i = 0\n"
    "while all do\n"
    "  local node = all\n"
    "  all, i = node[1], i + 1\n"
    "  if i % 50 == 0 then node[1], kept = kept, node end\n"
    "end\n"
    "local strings\n"
    "pcall(function() while true do strings = {strings, ('x'):rep(300)} end end)\n"
    "local live = collectgarbage('count')\n"
    "strings = nil\n"
    "assert(live > 3 * 1024, live)";

int main(void) {
    return run("small", small, 64 << 10) != LUA_OK ||
           run("greedy", greedy, 4 << 20) != LUA_ERRMEM ||
           run("shifting", shifting, 4 << 20) != LUA_OK;
}
