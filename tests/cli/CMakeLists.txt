if(TARN_SANITIZE OR NOT TARN_CLI)
  return()
endif()

# Stands in for libtarn-malloc, so that a test decides what each call site holds.
add_library(cli_probe SHARED probe.c)
target_compile_definitions(cli_probe PRIVATE _GNU_SOURCE)
set_target_properties(cli_probe PROPERTIES
  OUTPUT_NAME tarn-malloc LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(cli_subject subject.cpp)
target_compile_options(cli_subject PRIVATE -O2 -g -fno-optimize-sibling-calls)
target_link_libraries(cli_subject PRIVATE cli_probe)
target_link_options(cli_subject PRIVATE -Wl,--build-id)

foreach(program server suspects)
  add_executable(cli_${program} ${program}.cpp)
  target_compile_options(cli_${program} PRIVATE -O1 -g -fno-builtin -fno-optimize-sibling-calls)
  target_link_libraries(cli_${program} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  target_link_options(cli_${program} PRIVATE -Wl,--build-id,-z,now)
endforeach()

add_executable(cli_owners owners.c)
target_compile_options(cli_owners PRIVATE -O1 -g -fno-builtin)
target_link_libraries(cli_owners PRIVATE tarn_malloc_shared)

# Debian's Selenium is for Debian's Python, which need not be the first in PATH.
find_program(SYSTEM_PYTHON python3 HINTS /usr/bin)

include(GNUInstallDirs)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(environment TARN=${PROJECT_BINARY_DIR}/bin/tarn BIN_TO_LIB=${bin_to_lib}
  PROBE=$<TARGET_FILE:cli_probe> SUBJECT=$<TARGET_FILE:cli_subject>
  SERVER=$<TARGET_FILE:cli_server> LIBRARY=$<TARGET_FILE:tarn_malloc_shared>
  OWNERS=$<TARGET_FILE:cli_owners> SUSPECTS=$<TARGET_FILE:cli_suspects> EXAMPLE=$<TARGET_FILE:example_pinning_c>)
foreach(part run report input export profile answers evidence page)
  add_test(NAME cli_${part} COMMAND ${SYSTEM_PYTHON} -B -m unittest test_${part}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(cli_${part} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 300)
endforeach()
