# The heap is compiled straight into its tests, as firmware would compile it.
add_library(fixed_for_tests OBJECT ${PROJECT_SOURCE_DIR}/src/fixed/fixed.c)
target_include_directories(fixed_for_tests PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_options(fixed_for_tests PRIVATE ${TARN_WARNINGS} -Wpedantic -ffreestanding -O2)

tarn_test(fixed SOURCES fixed.c model.c LIBRARIES fixed_for_tests LABELS memory)
tarn_test(fixed_misuse SOURCES misuse.c LIBRARIES fixed_for_tests LABELS memory)

# The bound on instructions is for x86-64; tests/platforms/cortex-m/run has one for Cortex-M.
if(NOT TARN_SANITIZE AND NOT CMAKE_CROSSCOMPILING AND CMAKE_SIZEOF_VOID_P EQUAL 8
   AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_executable(fixed_paths paths_main.c paths.c)
  target_link_libraries(fixed_paths PRIVATE fixed_for_tests)
  target_link_options(fixed_paths PRIVATE -Wl,--strip-debug) # Valgrind cannot read all of clang's
  add_test(NAME fixed_instructions
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/count-instructions $<TARGET_FILE:fixed_paths>)
endif()
