tarn_test(debug_stack SOURCES stack.c LIBRARIES tarn_engine LABELS threads)
tarn_test(debug_heap SOURCES heap.c LIBRARIES tarn_engine LABELS memory threads)
if(TEST debug_heap)
  set_tests_properties(debug_heap PROPERTIES ENVIRONMENT TARN_OPTIONS=quarantine=256K,leak_status=1)
endif()

if(TARN_SANITIZE OR NOT TARGET tarn_malloc_shared OR TARN_TEST_PARTS)
  return()
endif()

# The same faulty program with and without ASan. Both link the library as it is shipped.
foreach(target debug_subject debug_subject_asan)
  add_executable(${target} subject.cpp)
  target_compile_options(${target} PRIVATE -O0 -gdwarf-4 -w -fno-builtin -fsized-deallocation)
  target_link_libraries(${target} PRIVATE tarn_shared Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
target_compile_options(debug_subject_asan PRIVATE -fsanitize=address)
target_link_options(debug_subject_asan PRIVATE -fsanitize=address)
add_executable(debug_sampled sampled.c)
target_compile_definitions(debug_sampled PRIVATE _GNU_SOURCE)
target_compile_options(debug_sampled PRIVATE -O1 -gdwarf-4 -fno-builtin)
target_link_libraries(debug_sampled PRIVATE Threads::Threads)
add_executable(debug_leaky leaky.cpp)
target_compile_options(debug_leaky PRIVATE -O2 -gdwarf-4 -fno-builtin -fno-optimize-sibling-calls)
target_link_libraries(debug_leaky PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_library(debug_plugin MODULE plugin.c)
target_compile_options(debug_plugin PRIVATE -O0 -gdwarf-4)

set(environment SUBJECT=$<TARGET_FILE:debug_subject> ASAN_SUBJECT=$<TARGET_FILE:debug_subject_asan>
  SAMPLED=$<TARGET_FILE:debug_sampled> LEAKY=$<TARGET_FILE:debug_leaky>
  PLUGIN=$<TARGET_FILE:debug_plugin> LIBRARY=$<TARGET_FILE:tarn_malloc_shared>)
if(TARGET tarn_cli)
  list(APPEND environment TARN=$<TARGET_FILE:tarn_cli>)
endif()
foreach(part misuse leaks checkers process guard_sample)
  add_test(NAME debug_${part} COMMAND python3 -B -m unittest test_${part}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(debug_${part} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 300)
endforeach()

foreach(program python compiler git sqlite)
  add_test(NAME debug.${program}
    COMMAND ${PROJECT_SOURCE_DIR}/tests/programs/run $<TARGET_FILE:tarn_malloc_shared> ${program})
  set_tests_properties(debug.${program} PROPERTIES ENVIRONMENT TARN_OPTIONS=debug=1,leaks=off
    FAIL_REGULAR_EXPRESSION "tarn: " LABELS programs TIMEOUT 300)
endforeach()
add_test(NAME guard_sample.python
  COMMAND ${PROJECT_SOURCE_DIR}/tests/programs/run $<TARGET_FILE:tarn_malloc_shared> python)
set_tests_properties(guard_sample.python PROPERTIES ENVIRONMENT TARN_OPTIONS=guard_sample=100
  FAIL_REGULAR_EXPRESSION "tarn: " LABELS programs TIMEOUT 300)

add_test(NAME debug_example COMMAND example_debug_heap_c)
set_tests_properties(debug_example PROPERTIES ENVIRONMENT TARN_OPTIONS=leak_status=1)
