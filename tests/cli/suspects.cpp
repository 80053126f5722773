// Programs that mislead a profiler, chosen by the first argument. The tests find each line by its
// comment.
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <link.h>
#include <map>
#include <mutex>
#include <poll.h>
#include <string>
#include <sys/resource.h>
#include <thread>
#include <ucontext.h>
#include <unistd.h>
#include <utility>
#include <vector>

#define NOINLINE __attribute__((noinline))

constexpr size_t MIB = 1 << 20;
void *volatile kept;

static void *touch(void *block, size_t size) { return kept = memset(block, 1, size); }

// The pause keeps their times apart.
static void snapshot() {
    auto write = reinterpret_cast<int (*)(const char *)>(dlsym(RTLD_DEFAULT, "tarn_profile_write"));
    if (write(nullptr) != 0) abort();
    usleep(2000);
}

NOINLINE static void leak(size_t bytes, size_t size = 1000) {
    for (size_t i = 0; i < bytes / size; i++) touch(malloc(size), size); // leak
}

static void reserve() {
    auto *spare = new std::vector<char>;
    spare->reserve(256 * MIB); // reservation
    kept = spare;
    leak(98 * MIB);
}

static void growing_map() {
    std::map<size_t, std::array<char, 200>> table;
    for (int round = 0; round < 6; round++) {
        for (int i = 0; i < 20000; i++) table[table.size()].fill(1); // map
        snapshot();
    }
}

// Each replaces all its blocks in every round, so each round has other samples.
static std::vector<void *> sets[8];
#define RENEW(set)                                                                                 \
    for (void *&block : sets[set]) free(block), block = touch(malloc(256), 256)

static void constant_lines(size_t leaked, size_t size) {
    for (auto &set : sets) set.resize(8 * MIB / 256);
    for (int round = 0; round < 5; round++) {
        RENEW(0);
        RENEW(1);
        RENEW(2);
        RENEW(3);
        RENEW(4);
        RENEW(5);
        RENEW(6);
        RENEW(7);
        if (round) leak(leaked / 4, size);
        snapshot();
    }
}

// A cache that fills at the start, a spike in the middle, a line that drains, and a slow leak.
static void busy_server() {
    std::vector<void *> backlog(40);
    for (void *&block : backlog) block = touch(malloc(MIB), MIB); // backlog
    for (int round = 0; round < 8; round++) {
        if (round == 1) touch(malloc(30 * MIB), 30 * MIB);                      // cache
        void *spike = round == 4 ? touch(malloc(80 * MIB), 80 * MIB) : nullptr; // spike
        free(backlog[round]);
        leak(MIB);
        snapshot();
        free(spike);
    }
}

template <size_t Size>
struct store {
    NOINLINE static void fill() {
        for (size_t i = 0; i < 70 * MIB / 12 / Size; i++) touch(malloc(Size), Size); // template
    }
};

template <size_t... Index>
static void instances(std::index_sequence<Index...>) {
    (store<64 + 16 * Index>::fill(), ...);
    leak(10 * MIB);
}

// One block in 50 survives, and the holes between those then go to blocks of another size.
static void thinning(size_t old_size, size_t new_size, size_t new_mib) {
    std::vector<void *> blocks(40 * MIB / old_size);
    for (void *&block : blocks) block = touch(malloc(old_size), old_size); // survivors
    for (size_t i = 0; i < blocks.size(); i++)
        if (i % 50) free(blocks[i]);
    leak(new_mib * MIB, new_size);
}

NOINLINE static void descend(size_t depth) {
    depth ? descend(depth - 1) : leak(4 * MIB);
    kept = nullptr;
}

NOINLINE static void spike(size_t size) {
    std::vector<void *> blocks(182 * MIB / size);
    for (void *&block : blocks) block = touch(malloc(size), size); // peak
    for (void *block : blocks) free(block);
}

// A snapshot must not need more stack than malloc does.
static void spike_on_a_fiber() {
    static struct { char fence[64 * 1024], stack[8 * 1024]; } room;
    ucontext_t back, fiber;
    getcontext(&fiber);
    fiber.uc_stack = {room.stack, 0, sizeof room.stack};
    fiber.uc_link = &back;
    makecontext(
        &fiber, [] { spike(4096); }, 0);
    swapcontext(&back, &fiber);
    for (char byte : room.fence)
        if (byte) abort();
}

// Another thread holds the loader's lock, and waits for a lock that this one holds.
static void spike_beside_the_loader() {
    static std::mutex held;
    static std::atomic<bool> inside;
    held.lock();
    std::thread walker([] {
        dl_iterate_phdr(
            [](dl_phdr_info *, size_t, void *) {
                inside = true;
                std::lock_guard<std::mutex> wait(held);
                return 1;
            },
            nullptr);
    });
    while (!inside) usleep(1000);
    spike(MIB);
    held.unlock();
    walker.join();
}

static void exhaust(size_t address_space) {
    rlimit limit = {address_space, address_space};
    if (address_space && setrlimit(RLIMIT_AS, &limit)) abort();
    while (void *block = malloc(1000)) touch(block, 1000); // exhausts
    _exit(errno == ENOMEM ? 0 : 1);
}

// Two threads wait for standard input. Any interruption is an error.
static void wait_in_poll() {
    auto wait = [] {
        pollfd input = {STDIN_FILENO, POLLIN, 0};
        if (poll(&input, 1, -1) != 1) _exit(1);
    };
    std::thread other(wait);
    puts("ready");
    fflush(stdout);
    wait();
    other.join();
}

int main(int count, char **arguments) {
    std::string name = arguments[1];
    size_t first = count > 2 ? std::stoul(arguments[2]) : 0;
    size_t second = count > 3 ? std::stoul(arguments[3]) : 0;
    if (name == "reserve") reserve();
    if (name == "map") growing_map();
    if (name == "constant") constant_lines(first, second);
    if (name == "server") busy_server();
    if (name == "template") instances(std::make_index_sequence<12>());
    if (name == "thinning") thinning(first, second, std::stoul(arguments[4]));
    if (name == "deep") descend(first);
    if (name == "spike") spike(first);
    if (name == "fiber") spike_on_a_fiber();
    if (name == "loader") spike_beside_the_loader();
    if (name == "exhaust") exhaust(first);
    if (name == "poll") wait_in_poll();
    if (name == "killed") leak(100 * MIB), _exit(0);
    if (name == "snapshots")
        while (first--) snapshot();
}
