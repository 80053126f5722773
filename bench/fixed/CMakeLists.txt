find_package(benchmark REQUIRED)

# The heap is compiled straight in, as firmware would compile it.
add_executable(bench_fixed fixed.cpp ${PROJECT_SOURCE_DIR}/src/fixed/fixed.c)
target_include_directories(bench_fixed PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_options(bench_fixed PRIVATE -O2 -Wall -Wextra)
target_link_libraries(bench_fixed PRIVATE benchmark::benchmark_main)
