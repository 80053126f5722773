// Allocates in the ways that hide a source line. The tests find each line by its comment.
#include <cstdlib>
#include <cstring>
#include <vector>

extern "C" void probe_next(const char *label);
extern "C" void probe_modules();

#define NOINLINE __attribute__((noinline))

void *volatile kept;

namespace store {
struct Record {
    char bytes[64];
    NOINLINE bool operator<(const Record &other) const;
};

bool Record::operator<(const Record &other) const {
    kept = malloc(24); // compare
    return bytes[0] < other.bytes[0];
}

__attribute__((always_inline)) inline void remember() {
    kept = new Record; // record
}

NOINLINE void handle_request(int) {
    probe_next("record");
    remember(); // calls remember
    probe_next("vector");
    std::vector<int> numbers(1000); // vector
    kept = numbers.data();
}
} // namespace store

extern "C" NOINLINE void xmalloc(size_t size) {
    kept = malloc(size); // wrapper
}

NOINLINE void load_config(const char *name) {
    probe_next("config");
    xmalloc(100); // loads config
    probe_next("strdup");
    kept = strdup(name); // strdup
}

NOINLINE void load_index() {
    probe_next("index");
    xmalloc(200); // loads index
}

int main(int count, char **arguments) {
    store::handle_request(count); // calls handle_request
    load_config(arguments[0]);
    load_index();
    store::Record left{}, right{};
    probe_next("compare");
    bool less = left < right;
    probe_modules();
    return less;
}
