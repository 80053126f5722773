find_package(GTest REQUIRED)

# cxx_test(NAME LIBRARY SOURCE...): unoptimised, which compiles these templates three times faster.
function(cxx_test name library)
  add_executable(test_${name} ${ARGN})
  target_compile_options(test_${name} PRIVATE ${TARN_WARNINGS} -O0 -g1 -fsized-deallocation)
  target_compile_definitions(test_${name} PRIVATE _GLIBCXX_ASSERTIONS)
  target_link_libraries(test_${name} PRIVATE ${library} GTest::gtest_main Threads::Threads)
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

if(TARN_SANITIZE STREQUAL "thread")
  cxx_test(cxx tarn_shared classes.cpp)
  return()
endif()

cxx_test(cxx tarn_shared allocators.cpp arena.cpp classes.cpp pool.cpp)

# Once more the other way: a sanitizer's build without its watch, and any other in debug mode.
add_test(NAME cxx_other_mode COMMAND test_cxx)
if(TARN_SANITIZE)
  set_tests_properties(cxx_other_mode PROPERTIES ENVIRONMENT TARN_OPTIONS=watch=0)
  return()
endif()
set_tests_properties(cxx_other_mode PROPERTIES ENVIRONMENT TARN_OPTIONS=debug=1)

cxx_test(cxx_new_delete tarn_static new_delete.cpp)

# compiled_test(NAME SOURCE COMPILER FLAG...)
function(compiled_test name source compiler)
  add_test(NAME cxx_${name} COMMAND sh -c [["$@" -o "$0" && "$0"]] ./${name}
    ${compiler} ${ARGN} -Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Werror
    -Wold-style-cast -I${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/${source} -pthread
    $<TARGET_LINKER_FILE:tarn_shared> -Wl,-rpath,$<TARGET_FILE_DIR:tarn_shared>)
endfunction()

find_program(GXX g++ REQUIRED)
find_program(CLANGXX clang++ REQUIRED)
compiled_test(strict_gcc_20 strict.cpp ${GXX} -std=c++20 -O2)
compiled_test(strict_gcc_17_bare strict.cpp ${GXX} -std=c++17 -fno-exceptions -fno-rtti)
compiled_test(strict_clang_17 strict.cpp ${CLANGXX} -std=c++17)
compiled_test(strict_clang_20_bare strict.cpp ${CLANGXX} -std=c++20 -fno-exceptions -fno-rtti)
set_tests_properties(cxx_strict_gcc_17_bare cxx_strict_clang_20_bare PROPERTIES
  PASS_REGULAR_EXPRESSION "^tarn: cannot throw without exceptions: std::bad_alloc")

compiled_test(coroutines_gcc coroutines.cpp ${GXX} -std=c++20 -O2)
compiled_test(coroutines_clang coroutines.cpp ${CLANGXX} -std=c++20 -O2)
# gcc builds it with the other examples.
compiled_test(scheduler_clang ../../examples/cpp20_scheduler.cpp ${CLANGXX} -std=c++20 -O2)
