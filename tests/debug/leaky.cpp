// leaky SCENARIO: loses blocks, or keeps them in a place that is easy to overlook. It does not link
// Tarn, so that LeakSanitizer can judge it too, and is optimised, so that registers matter.
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <map>
#include <memory>
#include <poll.h>
#include <pthread.h>
#include <string>
#include <sys/mman.h>
#include <thread>
#include <ucontext.h>
#include <unistd.h>
#include <vector>

#define APART __attribute__((noinline))

namespace {

const size_t page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
void *volatile global;
thread_local void *volatile own;
std::atomic<int> ready;

// LeakSanitizer's verdict would otherwise hang on what earlier calls left on the stack.
APART void wipe_stack() {
    char unused[16 << 10];
    explicit_bzero(unused, sizeof unused);
}

void **allocate(size_t size) {
    return static_cast<void **>(std::memset(std::malloc(size), 0, size));
}

APART void lose(size_t size) {
    global = allocate(size);
    global = nullptr;
}

APART void lose_list() {
    for (int i = 0; i < 10; i++) {
        void **node = allocate(24);
        *node = global;
        global = node;
    }
    global = nullptr;
}

APART void lose_ring() {
    void **first = allocate(40), **second = allocate(40), **alone = allocate(16);
    *first = second, *second = first, *alone = alone;
}

APART void lose_containers() {
    auto *table = new std::map<int, std::string>;
    for (int i = 0; i < 5; i++) (*table)[i].assign(100, 'x');
}

template <size_t count>
APART void lose_at_many_sites() {
    if constexpr (count > 1) lose_at_many_sites<count - 1>();
    global = allocate(count);
    global = nullptr;
}

void lose_behind_freed_block() {
    void **holder = allocate(8 << 20);
    holder[1000] = allocate(77);
    std::free(holder);
}

template <class Body>
void start_thread(Body body) {
    int before = ready;
    std::thread(body).detach();
    while (ready == before) usleep(1000);
    usleep(20000);
}

// A signal that the program could notice would end the sleep.
void sleep_for_ever() {
    ready++;
    poll(nullptr, 0, -1);
    _exit(9);
}

APART void hold_on_stack() {
    void *volatile block = allocate(50);
    sleep_for_ever();
    std::free(block);
}

APART void hold_in_register() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    void *block = allocate(51);
    wipe_stack();
    for (ready++;;) __asm__ volatile("" : "+r"(block));
}

void hold_in_thread_storage() {
    static pthread_key_t keys[40];
    for (pthread_key_t &key : keys) {
        if (!key) pthread_key_create(&key, nullptr);
        pthread_setspecific(key, allocate(8));
    }
    own = allocate(52);
    wipe_stack();
}

void hold_in_plugin() {
    void *plugin = dlopen(std::getenv("PLUGIN"), RTLD_NOW);
    reinterpret_cast<void (*)()>(dlsym(plugin, "plugin_keep"))();
}

void hold_unusually() {
    struct Counted {
        ~Counted() { global = nullptr; }
    };
    static void *volatile kept[3];
    kept[0] = allocate(1 << 20) + 100000;
    kept[1] = std::malloc(0);
    kept[2] = new Counted[static_cast<size_t>(ready)];
}

void hold_in_mapping() {
    const size_t size = sizeof(void *) == 8 ? size_t{1} << 36 : 1 << 28;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    auto *words = static_cast<void **>(mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, -1, 0));
    words[size / 16] = allocate(53);
}

void hold_beside_closed_page() {
    auto *block = static_cast<char *>(aligned_alloc(page, 3 * page));
    std::memset(block, 0, 3 * page);
    *reinterpret_cast<void **>(block) = allocate(54);
    *reinterpret_cast<void **>(block + 2 * page) = allocate(55);
    mprotect(block + page, page, PROT_NONE);
    global = block;
}

void exit_on_fiber() {
    static ucontext_t fiber;
    void *volatile block = allocate(56);
    getcontext(&fiber);
    fiber.uc_stack.ss_size = 1 << 20;
    fiber.uc_stack.ss_sp = allocate(fiber.uc_stack.ss_size);
    makecontext(
        &fiber, [] { std::exit(0); }, 0);
    setcontext(&fiber);
    std::free(block);
}

void exit_from_thread() {
    void *volatile block = allocate(57);
    std::thread([] { lose(77), wipe_stack(), std::exit(0); }).join();
    std::free(block);
}

void outlive_main() {
    global = allocate(58);
    std::thread([first = pthread_self()] {
        pthread_join(first, nullptr);
        own = global, lose(77), wipe_stack();
        std::exit(0);
    }).detach();
    pthread_exit(nullptr);
}

void churn() {
    std::vector<std::string> texts(100);
    ready++;
    for (size_t i = 0;; i++) texts[i * 7 % texts.size()] = std::string(20 + i % 5000, 'x');
}

void lose_in_ended_thread() {
    std::thread([] {
        void *volatile on_stack = allocate(70);
        own = allocate(7);
        (void)on_stack;
    }).join();
}

const struct {
    const char *name;
    void (*run)();
} scenarios[] = {
    {"small", [] { lose(77); }},
    {"large", [] { lose(10000000); }},
    {"list", lose_list},
    {"ring", lose_ring},
    {"containers", lose_containers},
    {"many_sites", lose_at_many_sites<40>},
    {"behind_freed_block", lose_behind_freed_block},
    {"in_ended_thread", lose_in_ended_thread},
    {"in_sleeping_thread", [] { start_thread([] { lose(77), wipe_stack(), sleep_for_ever(); }); }},
    {"exit_from_thread", exit_from_thread},
    {"outlive_main", outlive_main},
    {"beside_busy_threads", [] { start_thread(churn), start_thread(churn), lose(77); }},
    {"global", [] { *static_cast<void **>(global = allocate(8)) = allocate(9); }},
    {"interior_and_empty", hold_unusually},
    {"stack", [] { start_thread(hold_on_stack); }},
    {"register", [] { start_thread(hold_in_register); }},
    {"thread_storage",
     [] {
         hold_in_thread_storage();
         start_thread([] { hold_in_thread_storage(), sleep_for_ever(); });
     }},
    {"plugin", hold_in_plugin},
    {"mapping", hold_in_mapping},
    {"closed_page", hold_beside_closed_page},
    {"fiber", exit_on_fiber},
};

} // namespace

int main(int count, char **words) {
    for (const auto &scenario : scenarios) {
        if (count < 2) std::puts(scenario.name);
        if (count < 2 || std::strcmp(words[1], scenario.name) != 0) continue;
        scenario.run();
        wipe_stack();
    }
}
