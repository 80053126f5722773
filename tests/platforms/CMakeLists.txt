# Tests that suit every platform; see `run`.
if(TARN_SANITIZE)
  return()
endif()

tarn_test(platform_system SOURCES system.c LIBRARIES tarn_engine)
tarn_test(platform_general SOURCES general.c LIBRARIES tarn_shared)
tarn_test(platform_faces SOURCES faces.c LIBRARIES tarn_shared)
foreach(mode debug profile)
  add_test(NAME platform_faces_${mode} COMMAND test_platform_faces)
endforeach()
set_tests_properties(platform_faces_debug PROPERTIES ENVIRONMENT TARN_OPTIONS=debug=1,leak_status=1)
set_tests_properties(platform_faces_profile PROPERTIES ENVIRONMENT TARN_OPTIONS=profile=exit.json)

if(TARGET tarn_malloc_shared)
  foreach(linking shared static)
    add_executable(malloc_${linking} ../install/user/one_heap.c)
    target_link_libraries(malloc_${linking} PRIVATE tarn_malloc_${linking})
    target_compile_options(malloc_${linking} PRIVATE -fno-builtin)
    add_test(NAME platform_malloc_${linking} COMMAND malloc_${linking})
  endforeach()
  target_link_options(malloc_static PRIVATE -static)
  add_test(NAME platform_malloc_static_debug COMMAND malloc_static)
  set_tests_properties(platform_malloc_static_debug PROPERTIES ENVIRONMENT TARN_OPTIONS=debug=1)
endif()

foreach(linking shared static)
  add_executable(misuse_${linking} misuse.c)
  target_link_libraries(misuse_${linking} PRIVATE tarn_${linking})
endforeach()
target_link_options(misuse_static PRIVATE -static)

# misuse_test(KIND OPTIONS PATTERN): the program fails, and says this. The shell hides the crash from
# CTest, which would not read its output.
function(misuse_test kind options pattern)
  foreach(linking shared static)
    add_test(NAME platform_${kind}_${linking} COMMAND sh -c [[ulimit -c 0 && "$@" || echo failed]] sh
      ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:misuse_${linking}> ${kind})
    set_tests_properties(platform_${kind}_${linking} PROPERTIES TIMEOUT 60
      ENVIRONMENT TARN_OPTIONS=${options} PASS_REGULAR_EXPRESSION "${pattern}.*failed")
  endforeach()
endfunction()

misuse_test(double_free "" "^tarn: double free")
misuse_test(overflow debug=1 "^tarn: buffer overflow.*misuse")
misuse_test(late_read debug=1,guard_pages=1 "^tarn: use after free.*misuse")
misuse_test(leak debug=1,leak_status=3 "^tarn: [^\n]* 48 bytes in 1 .*misuse")
