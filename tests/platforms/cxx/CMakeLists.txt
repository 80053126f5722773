# The C++ tests for platforms that Debian has only the sources of GoogleTest for.
set(gtest /usr/src/googletest/googletest)
add_compile_options(-O0 -g0 -fsized-deallocation)
add_library(gtest OBJECT ${gtest}/src/gtest-all.cc ${gtest}/src/gtest_main.cc)
target_include_directories(gtest SYSTEM PUBLIC ${gtest}/include PRIVATE ${gtest})
link_libraries(gtest Threads::Threads)
add_compile_options(${TARN_WARNINGS})

set(cxx ${PROJECT_SOURCE_DIR}/tests/cxx)
file(GLOB sources CONFIGURE_DEPENDS ${cxx}/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(coroutines|new_delete|strict).cpp$")
add_executable(test_cxx ${sources})
target_link_libraries(test_cxx PRIVATE tarn_shared)
add_test(NAME cxx COMMAND test_cxx)

add_executable(test_cxx_new_delete ${cxx}/new_delete.cpp)
target_link_libraries(test_cxx_new_delete PRIVATE tarn_static)
add_test(NAME cxx_new_delete COMMAND test_cxx_new_delete)
