// A program that knows nothing of Tarn, and does what its arguments say, in order. The tests find
// each line by its comment.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdexcept>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define NOINLINE __attribute__((noinline))

constexpr size_t MIB = 1 << 20;
void *volatile kept;

NOINLINE static void *filled(size_t size) {
    return kept = memset(malloc(size), 1, size); // wrapper
}

// Of 60 MiB of temporaries, one in every 2 KiB stays as a record. They come from one line, so the
// allocator cannot keep them apart. A size of 0 stands for all from 1 to 511.
NOINLINE static void pin(size_t given) {
    size_t mean = given ? given : 256;
    std::vector<char *> temporaries(60 * MIB / mean);
    for (size_t i = 0; i < temporaries.size(); i++)
        temporaries[i] = new char[given ? given : 1 + i * 37 % 511](); // record
    for (size_t i = 0; i < temporaries.size(); i++)
        if (i % (2048 / mean)) delete[] temporaries[i];
}

// Nor can it tell these two calls apart, which reach the wrapper at one depth.
NOINLINE static void pin_through_wrapper(size_t size) {
    std::vector<void *> temporaries(60 * MIB / size);
    for (size_t i = 0; i < temporaries.size(); i++) {
        temporaries[i] = filled(size);
        if (i % (2048 / size) == 0) filled(size); // wrapped record
    }
    for (void *temporary : temporaries) free(temporary);
}

NOINLINE static void hold(size_t mebibytes) {
    for (size_t i = 0; i < mebibytes * MIB / 2048; i++) kept = new char[2048](); // table
}

NOINLINE static void leak(size_t mebibytes) {
    for (size_t i = 0; i < mebibytes * MIB / 128; i++) kept = new char[128](); // leak
}

static void churn(size_t rounds) {
    for (size_t i = 0; i < rounds; i++) free(filled(64));
}

static void wait_for(pid_t child) {
    int status;
    if (waitpid(child, &status, 0) != child || status != 0) abort();
}

template <typename Body>
static void in_child(Body body) {
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) body(), exit(0);
    wait_for(child);
}

// Says the pid, and sleeps until it is given a line.
static void rest(size_t = 0) {
    printf("%d\n", getpid());
    fflush(stdout);
    for (char byte = 0; byte != '\n';)
        if (read(STDIN_FILENO, &byte, 1) != 1) abort();
}

static void snapshot(size_t = 0) {
    auto write = reinterpret_cast<int (*)(const char *)>(dlsym(RTLD_DEFAULT, "tarn_profile_write"));
    if (write(nullptr) != 0) abort();
}

static void print_json(size_t) {
    auto print = reinterpret_cast<int (*)(FILE *, int)>(dlsym(RTLD_DEFAULT, "tarn_stats_print"));
    if (print(stdout, 1) != 0) abort();
}

// Forks while other threads throw, fail in new, and write snapshots.
static void storm(size_t forks) {
    std::atomic<bool> over{false};
    auto throwing = [&] {
        while (!over) {
            try {
                throw std::runtime_error(std::string(5000, 'x'));
            } catch (const std::runtime_error &) {
            }
            try {
                kept = operator new (size_t{1} << 62);
                abort();
            } catch (const std::bad_alloc &) {
            }
        }
    };
    auto writing = [&] {
        do snapshot(), usleep(5000);
        while (!over);
    };
    std::thread threads[] = {std::thread(throwing), std::thread(throwing), std::thread(writing)};
    while (forks--) in_child([] { leak(1); });
    over = true;
    for (std::thread &thread : threads) thread.join();
}

// As coreutils do, and then the number goes to a file that must stay clean.
static void replace_stderr() {
    fclose(stderr);
    if (dup(STDOUT_FILENO) != STDERR_FILENO) abort();
}

int main(int count, char **arguments) {
    const struct {
        const char *name;
        void (*run)(size_t);
    } steps[] = {
        {"pin", pin},
        {"wrapped", pin_through_wrapper},
        {"hold", hold},
        {"leak", leak},
        {"churn", churn},
        {"rest", rest},
        {"snapshot", snapshot},
        {"json", print_json},
        {"storm", storm},
        {"xml", [](size_t) { malloc_info(0, stdout); }},
        {"child", [](size_t size) { in_child([=] { leak(size), rest(); }); }},
        {"chdir", [](size_t) { chdir("/") == 0 ? void() : abort(); }},
        {"close", [](size_t) { atexit(replace_stderr); }},
        {"pthread_exit", [](size_t) { pthread_exit(nullptr); }},
    };
    for (int i = 1; i < count; i++) {
        std::string word = arguments[i], name = word.substr(0, word.find('='));
        for (const auto &step : steps)
            if (name == step.name) step.run(name == word ? 0 : stoul(word.substr(name.size() + 1)));
    }
}
