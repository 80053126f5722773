// Instantiates the headers for builds with every warning, in each dialect and without exceptions.
// It ends by exhausting a pool, which must throw or stop the program with a message.
#include <tarn/new_delete.hpp>
#include <tarn/tarn.hpp>

#include <csignal>
#include <list>
#include <string>
#include <vector>

struct Incomplete;
struct Holder {
    tarn::object_pool<Incomplete> pool;
    tarn::object_pool<Incomplete>::unique_ptr object;
    ~Holder();
};

namespace {

struct Node : tarn::pooled<Node> {
    virtual ~Node() = default;
};
struct alignas(64) WideNode : Node {
    std::string text = std::string(40, 'x');
};
struct Token : tarn::arena_object {
    std::string text;
};
struct Point {
    double x;
    std::size_t y;
};

// Keeps an optimiser from removing a pair of new and delete.
template <class T>
T *used(T *object) {
    T *volatile hidden = object;
    return hidden;
}

bool works() {
    tarn::object_pool<std::string> strings;
    auto text = strings.make_unique(40, 'x');
    strings.for_each([](std::string &each) { each += 'y'; });
    strings.reserve(10);
    tarn::object_pool<Point> points;
    points.destroy(points.create(1, 2));
    points.compact();

    tarn::arena task;
    tarn::mark_scope mark(task);
    tarn::arena_scope scope(task);
    auto *pair = task.make<std::pair<int, std::pmr::string>>(1, *text);
    auto *rows = task.make_array<std::pmr::vector<int>>(2, 3, 7);
    delete used(new Token);
    delete[] used(new (std::nothrow) Token[2]);
    delete used(new Node);
    delete used(new WideNode);
    delete used<Node>(new (std::nothrow) WideNode);

    tarn::multipool pool;
    tarn::multipool_resource resource(pool);
    std::list<int, tarn::multipool_allocator<int>> list({1, 2}, pool);
    std::vector<int, tarn::allocator<int>> copy(list.begin(), list.end());
    return pair->second.size() == 41 && rows[1][2] == 7 && copy[1] == 2 &&
           *new (task) int(5) == 5 &&
           resource == resource &&*std::allocate_shared<int>(list.get_allocator(), 3) == 3;
}

} // namespace

int main() { // NOLINT(bugprone-exception-escape)
    if (!works()) return 1;
    std::set_terminate([] { std::_Exit(1); });
    std::signal(SIGABRT, [](int) { std::_Exit(0); });
    tarn::object_pool<Point> points;
    std::exception_ptr error = tarn::detail::capture([&] { points.reserve(SIZE_MAX); });
    return !error;
}
