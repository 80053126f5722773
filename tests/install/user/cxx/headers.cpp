#include <tarn/tarn.hpp>

int main() {
    tarn::arena task;
    return *task.make<int>(7) != 7;
}
