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

# strict_test(NAME COMPILER FLAG...)
function(strict_test name compiler)
  add_test(NAME cxx_strict_${name} COMMAND sh -c [["$@" -o "$0" && "$0"]] ./strict_${name}
    ${compiler} ${ARGN} -Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Werror
    -Wold-style-cast -I${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/strict.cpp
    $<TARGET_LINKER_FILE:tarn_shared> -Wl,-rpath,$<TARGET_FILE_DIR:tarn_shared>)
endfunction()

find_program(GXX g++ REQUIRED)
find_program(CLANGXX clang++ REQUIRED)
strict_test(gcc_20 ${GXX} -std=c++20 -O2)
strict_test(gcc_17_bare ${GXX} -std=c++17 -fno-exceptions -fno-rtti)
strict_test(clang_17 ${CLANGXX} -std=c++17)
strict_test(clang_20_bare ${CLANGXX} -std=c++20 -fno-exceptions -fno-rtti)
set_tests_properties(cxx_strict_gcc_17_bare cxx_strict_clang_20_bare PROPERTIES
  PASS_REGULAR_EXPRESSION "^tarn: cannot throw without exceptions: std::bad_alloc")
