# Each example is built as a user would build it, and passes if it exits with zero.
if(TARGET tarn_shared)
  find_package(Threads REQUIRED)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c *.cpp)
  foreach(source ${sources})
    string(MAKE_C_IDENTIFIER example_${source} name) # NAME.c and NAME.cpp may both exist
    add_executable(${name} ${source})
    target_compile_options(${name} PRIVATE -Wall -Wextra $<$<BOOL:${TARN_WERROR}>:-Werror>)
    target_link_libraries(${name} PRIVATE tarn_shared Threads::Threads)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 60)
  endforeach()
endif()
