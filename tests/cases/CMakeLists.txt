# Black-box cases for the drop-in malloc. Those in this folder suit any allocator (see `run`) and
# are run under preload; those in tarn/ need Tarn itself.
if(TARN_SANITIZE OR NOT TARGET tarn_malloc_shared)
  return()
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-O1 -Wall -fno-builtin $<$<COMPILE_LANGUAGE:CXX>:-fsized-deallocation>)
link_libraries(Threads::Threads ${CMAKE_DL_LIBS})

# case_test(NAME COMMAND...)
function(case_test name)
  add_test(NAME case.${name} COMMAND ${ARGN})
  set_tests_properties(case.${name} PROPERTIES LABELS cases SKIP_RETURN_CODE 77 TIMEOUT 300
    FAIL_REGULAR_EXPRESSION "cannot be preloaded")
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *.c *.cpp)
# These need no symbol of Tarn's, but promise more than the C library's allocator does.
file(GLOB promises CONFIGURE_DEPENDS tarn/sites_*.c tarn/sites_*.cpp tarn/sleeping_threads_*.c)
list(APPEND promises
  tarn/calloc_small_buffers_stay_lazy.c tarn/double_free_across_threads.c tarn/realloc_freed_block.c)
foreach(source ${sources} ${promises} tarn/extra_symbols.c)
  get_filename_component(name ${source} NAME_WE)
  add_executable(case_${name} ${source})
  set_target_properties(case_${name} PROPERTIES ENABLE_EXPORTS ON)
  add_dependencies(case_${name} tarn_malloc_shared)
  case_test(${name} env LD_PRELOAD=$<TARGET_FILE:tarn_malloc_shared> $<TARGET_FILE:case_${name}>)
endforeach()

# These read a count that the kernel keeps for the whole system.
set_tests_properties(case.purged_memory_is_free case.purged_memory_is_free_untrimmed
  PROPERTIES RUN_SERIAL ON)

file(GLOB plugins CONFIGURE_DEPENDS plugins/*)
foreach(source ${plugins})
  get_filename_component(name ${source} NAME_WE)
  add_library(plugin_${name} MODULE ${source})
  set_target_properties(plugin_${name} PROPERTIES PREFIX "" OUTPUT_NAME case_${name})
  add_dependencies(case_${name} plugin_${name})
endforeach()

# Fully static programs, where a symbol that Tarn lacks pulls in the C library's allocator too, and
# where there is no loader to find the C++ runtime with.
foreach(source tarn/linked.c heap_reports.c memalign_corners.c init_inside_libc.c
    fork_handler_allocates.c after_exit_handlers.c
    new_all_forms.cpp new_failure.cpp new_partly_replaced.cpp new_array_replaced.cpp)
  get_filename_component(name ${source} NAME_WE)
  add_executable(case_static_${name} ${source})
  target_link_libraries(case_static_${name} PRIVATE tarn_malloc_static -static)
  # clang-tidy would read each source a second time.
  set_target_properties(case_static_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  case_test(static_${name} case_static_${name})
endforeach()

add_executable(case_linked tarn/linked.c)
target_link_libraries(case_linked PRIVATE tarn_malloc_shared)
case_test(linked case_linked)

add_executable(case_unload tarn/unload.c)
add_dependencies(case_unload tarn_shared tarn_malloc_shared)
case_test(unload case_unload $<TARGET_FILE:tarn_shared>)
case_test(unload_with_overrides case_unload $<TARGET_FILE:tarn_malloc_shared>)

# The loader ignores LD_PRELOAD in a setuid program, so this one has Tarn linked in.
add_executable(case_options tarn/options.c)
target_link_libraries(case_options PRIVATE tarn_malloc_static)
case_test(options_unknown case_options)
case_test(options_setuid case_options setuid)

case_test(wrappers_with_options env TARN_OPTIONS=retain=8M,huge_pages
  LD_PRELOAD=$<TARGET_FILE:tarn_malloc_shared> $<TARGET_FILE:case_wrappers_allocate>)

foreach(kind shared static)
  set(program case_default_options_${kind})
  add_executable(${program} tarn/default_options.c)
  target_link_libraries(${program} PRIVATE tarn_malloc_${kind})
  case_test(default_options_${kind} env TARN_OPTIONS=retain=1M $<TARGET_FILE:${program}> 64)
  case_test(default_options_overridden_${kind} env TARN_OPTIONS=limit=96M $<TARGET_FILE:${program}> 96)
endforeach()
