# Tarn among the other parts of a process, by each way of linking it.
if(TARN_SANITIZE OR NOT TARGET tarn_malloc_shared)
  return()
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-O1 -Wall -fno-builtin $<$<COMPILE_LANGUAGE:CXX>:-fsized-deallocation>)
include_directories(${PROJECT_SOURCE_DIR}/tests)
link_libraries(Threads::Threads ${CMAKE_DL_LIBS})
add_custom_target(link_tests)

# link_program(NAME SOURCE LIBRARY...)
function(link_program name source)
  add_executable(link_${name} ${source})
  target_link_libraries(link_${name} PRIVATE ${ARGN})
  add_dependencies(link_${name} tarn_malloc_shared)
  add_dependencies(link_tests link_${name})
endfunction()

# link_library(NAME KIND SOURCE LIBRARY...)
function(link_library name kind source)
  add_library(link_${name} ${kind} ${source})
  target_link_libraries(link_${name} PRIVATE ${ARGN})
  add_dependencies(link_tests link_${name})
endfunction()

# link_test(NAME PROGRAM [PRELOADED] [VARIABLES NAME=VALUE...] [PLUGIN NAME])
function(link_test name program)
  cmake_parse_arguments(ARG PRELOADED PLUGIN VARIABLES ${ARGN})
  if(ARG_PRELOADED)
    list(APPEND ARG_VARIABLES LD_PRELOAD=$<TARGET_FILE:tarn_malloc_shared>)
  endif()
  if(ARG_PLUGIN)
    set(plugin $<TARGET_FILE:link_${ARG_PLUGIN}>)
  endif()
  add_test(NAME link.${name} COMMAND env ${ARG_VARIABLES} $<TARGET_FILE:link_${program}> ${plugin})
  set_tests_properties(link.${name} PROPERTIES TIMEOUT 300)
endfunction()

# link_case(NAME SOURCE LIBRARY...): a program that is its own test.
function(link_case name)
  link_program(${name} ${ARGN})
  link_test(${name} ${name})
endfunction()

link_library(locking SHARED locking_library.c)
link_library(locking_first SHARED locking_library.c -Wl,-z,initfirst)
link_case(fork_archive fork_handler_order.c tarn_malloc_static link_locking)
link_case(fork_archive_initfirst fork_handler_order.c tarn_malloc_static link_locking_first)
link_test(fork_archive_debug fork_archive VARIABLES TARN_OPTIONS=debug,leaks=off)
link_program(fork_order fork_handler_order.c link_locking_first)
link_test(fork_preloaded_initfirst fork_order PRELOADED)
link_test(fork_both_libraries fork_order
  VARIABLES LD_PRELOAD=$<TARGET_FILE:tarn_shared>:$<TARGET_FILE:tarn_malloc_shared>)
add_dependencies(link_fork_order tarn_shared)

link_library(slow_popen SHARED slow_popen.c)
link_program(fork_during_popen fork_during_popen.c link_slow_popen)
link_test(fork_during_popen fork_during_popen PRELOADED)
link_case(fork_among_calls fork_among_calls.c tarn_malloc_shared)
link_case(fork_among_calls_static fork_among_calls.c tarn_malloc_static -static)

link_library(archive_plugin MODULE archive_plugin.c tarn_static)
link_program(unload ../cases/tarn/unload.c)
link_test(unload_archive unload PLUGIN archive_plugin)

link_program(own_malloc own_malloc.cpp)
link_test(own_malloc own_malloc PRELOADED)

set(static_runtime static_runtime.cpp tarn_malloc_shared -static-libstdc++)
link_case(runtime_static ${static_runtime})
link_case(runtime_static_bare ${static_runtime} -Wl,--gc-sections)
link_case(runtime_static_hidden ${static_runtime} -Wl,--exclude-libs,ALL)
link_library(runtime_plugin MODULE static_runtime.cpp -static-libstdc++)
link_program(call_plugin call_plugin.c)
link_test(runtime_static_in_plugin call_plugin PRELOADED PLUGIN runtime_plugin)
target_compile_definitions(link_runtime_static PRIVATE CAUGHT=std::bad_alloc HANDLER=2)
target_compile_definitions(link_runtime_static_bare PRIVATE CAUGHT=std::exception)
target_compile_definitions(link_runtime_static_hidden PRIVATE CAUGHT=std::bad_alloc)
target_compile_definitions(link_runtime_plugin PRIVATE CAUGHT=std::bad_alloc HANDLER=2)

link_case(task_limit_shared task_limit.cpp tarn_malloc_shared)
link_case(task_limit_archive task_limit.cpp tarn_malloc_static)
link_test(task_limit_debug task_limit_shared VARIABLES TARN_OPTIONS=debug)
link_case(task_limit_header task_limit.cpp tarn_shared)
target_compile_options(link_task_limit_header PRIVATE -include tarn/new_delete.hpp)

foreach(sanitizer thread leak address)
  link_program(sanitized_${sanitizer} sanitized.c tarn_shared -fsanitize=${sanitizer})
  target_compile_options(link_sanitized_${sanitizer} PRIVATE -fsanitize=${sanitizer})
endforeach()
# clang's runtime starts after Tarn's constructors.
find_program(CLANG clang REQUIRED)
add_test(NAME link.starts_before_sanitizer COMMAND sh -c [["$@" -o "$0" && "$0" reuse arena]]
  ./before_sanitizer ${CLANG} -D_GNU_SOURCE -fsanitize=thread -I${PROJECT_SOURCE_DIR}/include
  -I${PROJECT_SOURCE_DIR}/tests ${CMAKE_CURRENT_SOURCE_DIR}/sanitized.c
  $<TARGET_LINKER_FILE:tarn_malloc_shared> -Wl,-rpath,$<TARGET_FILE_DIR:tarn_malloc_shared>)
add_test(NAME link.sanitizers COMMAND python3 -B -m unittest test_sanitizers
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(link.sanitizers PROPERTIES ENVIRONMENT PROGRAMS=${CMAKE_CURRENT_BINARY_DIR})
