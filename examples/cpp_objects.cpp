// Objects in a pool, in an arena and under a base class.
#include <tarn/tarn.hpp>

#include <cstdio>
#include <string>
#include <vector>

namespace {

struct Particle {
    std::size_t id;
    double age;
};

bool pool() {
    tarn::object_pool<Particle> particles;
    Particle *first = particles.create(0, 0.0);
    particles.destroy(first);
    auto owned = particles.make_unique(1, 0.0); // a std::unique_ptr
    owned.reset();

    std::vector<Particle *> by_id(100000);
    for (std::size_t id = 0; id < by_id.size(); id++) by_id[id] = particles.create(id, id % 100);

    particles.for_each([&](Particle &particle) {
        if (particle.age > 0) particles.destroy(std::exchange(by_id[particle.id], nullptr));
    });
    particles.compact([&](Particle *, Particle *to) { by_id[to->id] = to; });

    std::printf("%zu particles in %zu bytes\n", particles.size(), particles.stats().backing);
    return particles.size() == 1000 && by_id[99900]->id == 99900;
}

struct Request {
    using allocator_type = std::pmr::polymorphic_allocator<char>;
    std::pmr::string path;
    std::pmr::vector<std::pmr::string> headers;

    Request(const char *path, allocator_type memory) : path(path, memory), headers(memory) {}
};

bool arena() {
    tarn::arena task;
    Request *request = task.make<Request>("/index.html");
    request->headers.emplace_back("Accept-Language: en-GB"); // in the arena too
    {
        tarn::mark_scope scratch(task);
        int *counts = task.make_array<int>(256);
        for (unsigned char letter : request->path) counts[letter]++;
    } // frees the counts
    task.reset();

    return task.stats().used == 0;
}

struct Shape : tarn::pooled<Shape> {
    virtual ~Shape() = default;
};
struct Circle : Shape {
    double radius = 1;
};
struct Token : tarn::arena_object {
    int kind = 0;
};

bool classes() {
    std::unique_ptr<Shape> shape(new Circle);

    tarn::arena parse;
    tarn::arena_scope scope(parse);
    Token *token = new Token;               // in the current arena
    double *number = new (parse) double(7); // any type, in a given arena

    return token->kind == 0 && *number == 7 && parse.stats().used > 0;
}

} // namespace

int main() { return !(pool() && arena() && classes()); } // NOLINT(bugprone-exception-escape)
