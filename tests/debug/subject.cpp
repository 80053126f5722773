// subject SCENARIO [FACE]: misuses the heap in one way. The tests find lines by their comments.
#include <tarn/tarn.h>

#include <algorithm>
#include <cerrno>
#include <clocale>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <dlfcn.h>
#include <fcntl.h>
#include <iostream>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <new>
#include <pthread.h>
#include <pwd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

namespace {

const size_t size = 48;
const char *face = "";
tarn_pool *pool;
tarn_multipool *multipool;
tarn_arena *arena;
tarn_heap *heap;
volatile char sink;

bool is(const char *name) { return std::strcmp(face, name) == 0; }

template <class Options>
Options named(const char *name) {
    Options options{};
    options.name = name;
    return options;
}

void create_owners(const char *name) {
    auto for_pool = named<tarn_pool_options>(name);
    auto for_multipool = named<tarn_multipool_options>(name);
    auto for_arena = named<tarn_arena_options>(name);
    auto for_heap = named<tarn_heap_options>(name);
    pool = tarn_pool_create(size, &for_pool);
    multipool = tarn_multipool_create(&for_multipool);
    arena = tarn_arena_create(&for_arena);
    heap = tarn_heap_create(&for_heap);
    if (is("used_heap")) tarn_heap_use(heap);
}

void *take_from_face() {
    if (is("new")) return operator new(size);
    if (is("new[]")) return operator new[](size);
    if (is("aligned")) return aligned_alloc(256, size);
    if (is("pool")) return tarn_pool_alloc(pool);
    if (is("multipool")) return tarn_multipool_alloc(multipool, size);
    if (is("arena")) return tarn_arena_alloc(arena, size);
    if (is("heap")) return tarn_heap_alloc(heap, size);
    return std::malloc(size);
}

void give_to_face(void *block, size_t told) {
    if (is("new")) return operator delete(block, told);
    if (is("new[]")) return operator delete[](block, told);
    if (is("pool")) return tarn_pool_free(pool, block);
    if (is("multipool")) return tarn_multipool_free(multipool, block, told);
    if (is("arena")) return tarn_arena_free(arena, block, told);
    tarn_free_sized(block, told);
}

char *take() { return static_cast<char *>(take_from_face()); }            // allocates
void give(void *block, size_t told = size) { give_to_face(block, told); } // frees

char *freed() {
    char *block = take();
    give(block);
    return block;
}

char *damaged(ptrdiff_t offset) {
    char *block = take();
    block[offset] = 1; // damages
    return block;
}

void read_at(const char *address) { sink = *address; } // reads

char *after(void (*ending)()) {
    char *block = take();
    ending();
    return block;
}

void reset() { tarn_arena_reset(arena); } // resets

void destroy() {
    tarn_heap_use(nullptr);
    tarn_pool_destroy(pool);
    tarn_multipool_destroy(multipool);
    tarn_arena_destroy(arena);
    tarn_heap_destroy(heap);
}

void use_correctly() {
    give(std::memset(take(), 1, size));
    if (is("pool") || is("arena")) take(); // its owner is still there at exit
}

void rewind_and_write() {
    char *older = take();
    tarn_arena_mark mark = tarn_arena_get_mark(arena);
    char *newer = take();
    tarn_arena_rewind(arena, mark);
    *older = newer[3] = 1;
}

void write_and_churn() {
    freed()[5] = 1;
    for (int i = 0; i < 5000; i++) freed();
    _exit(0);
}

void note_and_damage() {
    TARN_HERE(take())[size] = 1; // notes
}

void give_to_another() {
    char *block = take();
    create_owners("second");
    give(block);
}

struct Counted {
    ~Counted() { sink = 0; }
    long value;
};

struct Base {
    long first;
};
struct Derived : Base {
    long second;
};

void leak() {
    for (int i = 0; i < 30; i++) std::malloc(10); // many small
    std::malloc(5000);                            // one large
    strdup("a copy");                             // by the C library
    std::free(std::malloc(100000));
}

void *use_runtime_in_thread(void *) { return strerror(12345); }

void use_runtime() {
    std::ios::sync_with_stdio(false);
    std::cout << 1.5 << std::endl;
    std::setlocale(LC_ALL, "C.UTF-8");
    std::printf("%s\n", strerror(12345));
    setenv("NAME", "value", 1);
    time_t now = 0;
    std::localtime(&now);
    getpwuid(0);
    dlopen("libresolv.so.2", RTLD_NOW);
    dlopen("no such library", RTLD_NOW);
    for (int i = 0; i < 100; i++) std::atexit([] {});
    pthread_t thread;
    pthread_create(&thread, nullptr, use_runtime_in_thread, nullptr);
    pthread_join(thread, nullptr);
    try {
        throw 1;
    } catch (int) {
    }
    static void *until_exit = std::malloc(1);
    std::atexit([] { std::free(until_exit); });
}

void checkpoint() {
    void *before = std::malloc(111);
    uint64_t mark = tarn_checkpoint();
    void *since = std::malloc(222);
    std::free(std::malloc(333));
    std::printf("%zu\n", tarn_report_leaks(mark));
    std::free(since);
    std::printf("%zu\n", tarn_report_leaks(mark));
    std::free(before);
}

void fork_and_leak() {
    void *inherited = std::malloc(111);
    if (fork() == 0) {
        std::malloc(222);
        return;
    }
    wait(nullptr);
    std::free(inherited);
}

// Writes from one block over all of the next, and frees the victim.
void overrun() {
    char *blocks[] = {take(), take(), take()};
    std::sort(std::begin(blocks), std::end(blocks));
    std::printf("%p", blocks[0]);
    std::fflush(stdout);
    std::memset(blocks[0], 1, static_cast<size_t>(blocks[1] - blocks[0]) + size + 1);
    give(blocks[1]);
}

void leak_from_two_pools() {
    for (const char *name : {"second", "third"}) create_owners(name), take();
}

// The file takes the number that standard error had.
void replace_stderr() {
    take();
    std::fclose(stderr);
    dup(STDOUT_FILENO);
}

void reuse_descriptors() {
    for (int file = 0; file < 1024; file++) close(file);
    for (int i = 0; i < 300; i++) open(std::getenv("FILE"), O_WRONLY | O_APPEND);
}

void redirect_to_log() {
    int log = open(std::getenv("FILE"), O_WRONLY | O_APPEND);
    dup2(log, STDOUT_FILENO), dup2(log, STDERR_FILENO), close(log);
}

void capture_stderr() {
    int capture = open(std::getenv("FILE"), O_WRONLY);
    dup(STDERR_FILENO), dup2(capture, STDERR_FILENO), close(capture);
}

void fork_inside_loader() {
    static pthread_barrier_t inside;
    pthread_barrier_init(&inside, nullptr, 2);
    auto linger = [](void *) -> void * {
        auto wait_twice = [](dl_phdr_info *, size_t, void *) {
            return pthread_barrier_wait(&inside), pthread_barrier_wait(&inside), 1;
        };
        return dl_iterate_phdr(wait_twice, nullptr), nullptr;
    };
    pthread_t thread;
    pthread_create(&thread, nullptr, linger, nullptr);
    pthread_barrier_wait(&inside);
    if (fork() == 0) {
        alarm(100);
        pthread_create(&thread, nullptr, use_runtime_in_thread, nullptr);
        pthread_join(thread, nullptr);
        return leak();
    }
    int status;
    wait(&status);
    _exit(status != 0);
}

void leak_in_plugin() {
    reinterpret_cast<void (*)()>(dlsym(dlopen(face, RTLD_NOW), "plugin_leak"))();
    chdir("/");
}

// The signal arrives inside free, as it fills the block under a lock.
void interrupt_free(void (*handler)(int)) {
    const size_t bytes = 64 << 10;
    pthread_t thread;
    if (is("threads")) pthread_create(&thread, nullptr, use_runtime_in_thread, nullptr);
    if (is("threads")) pthread_join(thread, nullptr);
    void *block = aligned_alloc(bytes, bytes);
    std::signal(SIGSEGV, handler);
    mprotect(block, bytes, PROT_READ);
    std::free(block);
}

// More than the kernel has mappings for.
void read_past_one_of_many() {
    const char *asked = std::getenv("BLOCKS");
    char *last = nullptr;
    for (long count = asked ? std::atol(asked) : 70000; count; count--) last = take();
    read_at(last + size);
}

// Starts again with the scenario that `face` names, as on a kernel without guard regions.
void as_on_old_kernel() {
    sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, 102, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    sock_fprog filter = {std::size(rules), rules};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
    execl("/proc/self/exe", "subject", face, "malloc", nullptr);
}

// As a virtual machine does, on a stack that has room for little else than the signal.
char *own_page;
struct sigaction earlier;

void use_own_faults() {
    own_page = static_cast<char *>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    size_t bytes = static_cast<size_t>(sysconf(_SC_MINSIGSTKSZ)) + 4096;
    auto *stack =
        static_cast<char *>(mmap(nullptr, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(stack + (1 << 16), bytes, PROT_READ | PROT_WRITE);
    stack_t alternate = {stack + (1 << 16), 0, bytes};
    sigaltstack(&alternate, nullptr);
    struct sigaction action = {};
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    action.sa_sigaction = [](int number, siginfo_t *info, void *context) {
        if (info->si_addr == own_page) return void(mprotect(own_page, 1, PROT_READ));
        write(STDOUT_FILENO, "not mine\n", 9);
        if (!is("new")) _exit(5);
        earlier.sa_sigaction(number, info, context);
    };
    freed();
    sigaction(SIGSEGV, &action, &earlier);
    for (int i = 0; i < 20; i++) {
        mprotect(own_page, 1, PROT_NONE);
        read_at(own_page);
        freed();
    }
}

// Prints which of three allocations failed, after the number of the first.
void allocate_three() {
    uint64_t first = tarn_checkpoint() + 1;
    bool failed[3];
    for (bool &flag : failed) {
        try {
            flag = !take() && errno == ENOMEM;
        } catch (std::bad_alloc &) {
            flag = true;
        }
    }
    std::printf("%d %d%d%d\n", static_cast<int>(first), failed[0], failed[1], failed[2]);
}

const struct {
    const char *name;
    void (*run)();
} scenarios[] = {
    {"correct", use_correctly},
    {"overflow", [] { give(damaged(size)); }},
    {"underflow", [] { give(damaged(-1)); }},
    {"overflow_kept", [] { damaged(size); }},
    {"overflow_checked", [] { damaged(size), tarn_check(), _exit(0); }},
    {"overflow_resized", [] { std::realloc(damaged(size), 10); }},
    {"read_past_end", [] { read_at(take() + size); }},
    {"read_after_free", [] { read_at(freed()); }},
    {"read_after_reset", [] { read_at(after(reset)); }},
    {"read_past_one_of_many", read_past_one_of_many},
    {"old_kernel", as_on_old_kernel},
    {"read_locked", [] { give(take()), mlockall(MCL_CURRENT | MCL_ONFAULT), read_at(freed()); }},
    {"own_faults", use_own_faults},
    {"own_faults_and_misuse", [] { use_own_faults(), read_at(freed()); }},
    {"read_null", [] { read_at(nullptr); }},
    {"write_after_free", [] { freed()[5] = 1; }},
    {"write_and_churn", write_and_churn},
    {"write_after_realloc",
     [] {
         char *block = take();
         std::realloc(block, size + 1);
         *block = 1;
     }},
    {"write_after_reset", [] { *after(reset) = 1; }},
    {"write_after_rewind", rewind_and_write},
    {"write_after_destroy", [] { *after(destroy) = 1; }},
    {"double_free",
     [] {
         char *block = freed();
         freed();
         give(block);
     }},
    {"realloc_after_free", [] { std::realloc(freed(), 1); }},
    {"interior", [] { give(take() + 16); }},
    {"foreign",
     [] {
         alignas(16) char local[size];
         give(local);
     }},
    {"wild", [] { give(reinterpret_cast<void *>(~uintptr_t{15})); }},
    {"wrong_size", [] { give(take(), size - 1); }},
    {"wrong_pool", give_to_another},
    {"to_free", [] { std::free(take()); }},
    {"to_delete", [] { operator delete(take()); }},
    {"to_delete[]", [] { operator delete[](take()); }},
    {"to_pool", [] { tarn_pool_free(pool, take()); }},
    {"array_to_delete", [] { delete new Counted[3]; }},
    {"array_to_free", [] { std::free(new Counted[3]); }},
    {"delete_as_base", [] { delete static_cast<Base *>(new Derived); }},
    {"noted", note_and_damage},
    {"closed_stderr", [] { damaged(size), std::fclose(stderr); }},
    {"overrun", overrun},
    {"replaced_stderr", replace_stderr},
    {"daemon_leaks", [] { reuse_descriptors(), leak(); }},
    {"daemon_misuses", [] { reuse_descriptors(), give(freed()); }},
    {"logger_leaks", [] { redirect_to_log(), leak(); }},
    {"logger_misuses", [] { redirect_to_log(), give(freed()); }},
    {"captured_misuse", [] { capture_stderr(), give(freed()); }},
    {"fork_inside_loader", fork_inside_loader},
    {"exit_in_handler", [] { interrupt_free([](int) { std::exit(7); }); }},
    {"free_in_handler", [] { interrupt_free([](int) { freed(); }); }},
    {"leak", leak},
    {"keep_one", [] { static char *kept = take(); }},
    {"leak_from_two_pools", leak_from_two_pools},
    {"leak_in_plugin", leak_in_plugin},
    {"leak_one", [] { take(), std::puts("buffered"); }},
    {"use_runtime", use_runtime},
    {"checkpoint", checkpoint},
    {"fork", fork_and_leak},
    {"allocate_three", allocate_three},
};

} // namespace

int main(int count, char **words) {
    if (count > 2) face = words[2];
    create_owners("first");
    for (const auto &scenario : scenarios) {
        if (count < 2 || std::strcmp(words[1], scenario.name) != 0) continue;
        scenario.run();
        return 0;
    }
    return 2;
}
