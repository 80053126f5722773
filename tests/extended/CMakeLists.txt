# The calls beyond the C library's, under Tarn's names and under jemalloc's.
tarn_test(extended SOURCES calls.c LIBRARIES tarn_engine LABELS threads memory)
tarn_test(defragment SOURCES defragment.c LIBRARIES tarn_engine LABELS threads)
if(TARN_SANITIZE OR NOT TARGET tarn_malloc_shared)
  return()
endif()

# variant(NAME PROGRAM VARIABLE=VALUE...)
function(variant name program)
  add_test(NAME ${name} COMMAND env ${ARGN} $<TARGET_FILE:${program}>)
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endfunction()

tarn_test(extended_forwarded SOURCES forwarded.c LIBRARIES tarn_shared ${CMAKE_DL_LIBS})
target_compile_definitions(test_extended_forwarded PRIVATE
  SECOND_COPY="$<TARGET_FILE:tarn_malloc_shared>")
add_dependencies(test_extended_forwarded tarn_malloc_shared)

# By itself this runs on Debian's jemalloc, which shows that it expects what jemalloc does.
tarn_test(jemalloc SOURCES jemalloc.c LIBRARIES jemalloc)
add_dependencies(test_jemalloc tarn_shared tarn_malloc_shared)
set(preload LD_PRELOAD=$<TARGET_FILE:tarn_malloc_shared>)
variant(jemalloc.preloaded test_jemalloc ${preload})
variant(jemalloc.forwarded test_jemalloc
  LD_PRELOAD=$<TARGET_FILE:tarn_shared>:$<TARGET_FILE:tarn_malloc_shared>)
tarn_test(jemalloc_archive SOURCES jemalloc.c LIBRARIES tarn_malloc_static)
tarn_test(jemalloc_probes SOURCES probes.c LIBRARIES tarn_malloc_shared)

foreach(options debug guard_pages guard_sample=1 profile=extended.json)
  string(REGEX REPLACE "=.*" "" name ${options})
  variant(extended.${name} test_extended TARN_OPTIONS=${options},profile_keep=1)
  variant(jemalloc.${name} test_jemalloc TARN_OPTIONS=${options},profile_keep=1 ${preload})
endforeach()

add_executable(own_jemalloc_names own_names.c)
target_link_libraries(own_jemalloc_names PRIVATE tarn_malloc_static -static)
variant(jemalloc.own_names own_jemalloc_names)
add_executable(own_malloc_with_probe own_malloc.c)
variant(jemalloc.own_malloc own_malloc_with_probe ${preload})

# Debian's compiler, whichever else is installed.
add_test(NAME example_rust COMMAND sh -c [["$@" -o "$0" && "$0"]] ./global_alloc
  /usr/bin/rustc --edition=2021 -Dwarnings ${PROJECT_SOURCE_DIR}/examples/global_alloc.rs
  -L$<TARGET_FILE_DIR:tarn_shared> -Clink-arg=-Wl,-rpath,$<TARGET_FILE_DIR:tarn_shared>)
add_test(NAME example_rust_debug COMMAND env TARN_OPTIONS=debug ./global_alloc)
set_tests_properties(example_rust PROPERTIES FIXTURES_SETUP rust)
set_tests_properties(example_rust_debug PROPERTIES FIXTURES_REQUIRED rust)
