# These programs link no allocator: the scripts one folder up preload each in turn.
add_custom_target(malloc_benchmarks)

function(malloc_benchmark name)
  add_executable(malloc_${name} ${ARGN})
  target_compile_definitions(malloc_${name} PRIVATE _GNU_SOURCE)
  # Without -fno-builtin the compiler may delete a malloc together with its free.
  target_compile_options(malloc_${name} PRIVATE -O2 -Wall -Wextra
    $<$<COMPILE_LANGUAGE:C>:-fno-builtin>)
  target_link_libraries(malloc_${name} PRIVATE Threads::Threads)
  add_dependencies(malloc_benchmarks malloc_${name})
endfunction()

malloc_benchmark(workloads
  workloads.c buffers.c entry_points.c lifetimes.c messages.c nodes.c numbers.c strides.c
  tables.c threads.c)
malloc_benchmark(objects objects.cpp)
malloc_benchmark(latency latency.c)
malloc_benchmark(scaling scaling.c)
malloc_benchmark(soak soak.c)
malloc_benchmark(in_step in_step.c)
malloc_benchmark(start start.c)
malloc_benchmark(hit hit.c)
target_compile_options(malloc_hit PRIVATE -fno-plt) # A stub would count as the allocator's code.
malloc_benchmark(calls calls.c)
target_include_directories(malloc_calls PRIVATE ${PROJECT_SOURCE_DIR}/include)

add_library(malloc_empty MODULE empty.c)
set_target_properties(malloc_empty PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_dependencies(malloc_benchmarks malloc_empty)
