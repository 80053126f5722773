// What to use in place of the GNU allocators, Boost.Pool and std::pmr's resources.
#include <tarn/tarn.hpp>

#include <list>
#include <map>
#include <string>
#include <vector>

namespace {

using Entry = std::pair<const int, int>;

bool stateless() {
    std::map<int, int, std::less<int>, tarn::allocator<Entry>> squares;
    squares[3] = 9;
    return squares.at(3) == 9;
}

bool nodes() {
    tarn::multipool pool;
    std::map<int, int, std::less<int>, tarn::multipool_allocator<Entry>> squares(pool);
    std::list<int, tarn::multipool_allocator<int>> queue(pool);
    squares[3] = 9;
    queue.push_back(3);
    return pool.stats().blocks == 2;
}

bool buffer() {
    static unsigned char memory[16 * 1024];
    tarn::fixed_heap heap(memory, sizeof memory);
    std::vector<int, tarn::fixed_allocator<int>> samples(1000, heap);
    return heap.stats().used >= samples.size() * sizeof(int);
}

bool blocks() {
    tarn::pool_resource packets(1536);
    void *packet = packets.allocate(1536);
    packets.deallocate(packet, 1536);
    return packets.stats().peak >= 1536;
}

bool resources() {
    tarn_multipool_options options{};
    options.shared = true; // in place of synchronized_pool_resource
    tarn::multipool pool(options);
    tarn::multipool_resource resource(pool);
    std::pmr::list<int> queue({1, 2, 3}, &resource);

    tarn::arena task;
    std::pmr::string line(100, '-', task.resource());

    std::pmr::vector<int> numbers({1, 2, 3}, tarn::general_resource());
    return pool.stats().blocks == 3 && task.stats().used > 100 && numbers[2] == 3;
}

} // namespace

int main() { // NOLINT(bugprone-exception-escape)
    return !(stateless() && nodes() && buffer() && blocks() && resources());
}
