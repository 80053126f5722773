find_package(Threads REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

set(cmocka cmocka)
if(TARN_TEST_PARTS)
  set(cmocka "")
  include_directories(SYSTEM platforms/stand-in)
  add_compile_options($<$<COMPILE_LANGUAGE:C>:-Wno-pointer-to-int-cast>)
endif()

# tarn_test(NAME SOURCES file... [LIBRARIES library...] [LABELS label...])
# A cmocka program that is one CTest test. The label `threads` selects it for the ThreadSanitizer
# build, and `memory` for the build with AddressSanitizer and UndefinedBehaviorSanitizer.
function(tarn_test name)
  cmake_parse_arguments(TEST "" "" "SOURCES;LIBRARIES;LABELS" ${ARGN})
  if(TARN_SANITIZE STREQUAL "thread" AND NOT "threads" IN_LIST TEST_LABELS)
    return()
  elseif(TARN_SANITIZE MATCHES "address" AND NOT "memory" IN_LIST TEST_LABELS)
    return()
  endif()
  add_executable(test_${name} ${TEST_SOURCES})
  target_compile_definitions(test_${name} PRIVATE _GNU_SOURCE)
  target_compile_options(test_${name} PRIVATE -Wall -fno-builtin)
  target_include_directories(test_${name} PRIVATE
    ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(test_${name} PRIVATE ${TEST_LIBRARIES} ${cmocka} Threads::Threads)
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES LABELS "${TEST_LABELS}" TIMEOUT 300)
endfunction()

# Each folder with a CMakeLists.txt tests one part of Tarn.
file(GLOB parts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(TRANSFORM parts REPLACE "/CMakeLists.txt$" "")
if(TARN_TEST_PARTS)
  set(parts ${TARN_TEST_PARTS})
endif()
foreach(part ${parts})
  add_subdirectory(${part})
endforeach()
