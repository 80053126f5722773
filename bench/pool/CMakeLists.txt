find_package(benchmark REQUIRED)
find_package(foonathan_memory REQUIRED)

# With libtarn and not libtarn-malloc, so that new and the peers' blocks are the C library's.
add_executable(bench_pool pool.cpp)
target_compile_options(bench_pool PRIVATE -O2 -Wall -Wextra)
target_link_libraries(bench_pool PRIVATE tarn_shared foonathan_memory benchmark::benchmark Threads::Threads)
