find_package(benchmark REQUIRED)

add_executable(bench_containers containers.cpp)
target_compile_options(bench_containers PRIVATE -O2 -g0 -Wall -Wextra)
target_link_libraries(bench_containers PRIVATE tarn_shared benchmark::benchmark Threads::Threads)
