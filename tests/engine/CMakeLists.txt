add_library(engine_checks OBJECT engine.c check.c model.c)
target_compile_definitions(engine_checks PRIVATE _GNU_SOURCE TARN_CHECKED=1)
target_compile_options(engine_checks PRIVATE -Wall)
target_include_directories(engine_checks PRIVATE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)

# engine_test(NAME [LABEL...]): the program NAME.c, which may reach inside the engine.
function(engine_test name)
  tarn_test(engine_${name} SOURCES ${name}.c LIBRARIES tarn_engine engine_checks LABELS ${ARGN})
endfunction()

foreach(name os options page central malloc misuse random_calls watched_pages)
  engine_test(${name} memory)
endforeach()
set_source_files_properties(options.c PROPERTIES
  COMPILE_DEFINITIONS MANUAL="${PROJECT_SOURCE_DIR}/docs/options.md")
engine_test(failures)
engine_test(threads threads)

if(NOT TARN_SANITIZE AND NOT CMAKE_CROSSCOMPILING AND CMAKE_C_COMPILER_ID STREQUAL "GNU"
   AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" AND CMAKE_SIZEOF_VOID_P EQUAL 8
   AND CMAKE_BUILD_TYPE MATCHES "^Rel")
  add_executable(engine_hit ${PROJECT_SOURCE_DIR}/bench/malloc/hit.c)
  target_compile_options(engine_hit PRIVATE -fno-builtin)
  target_link_libraries(engine_hit PRIVATE tarn_malloc_shared)
  set_target_properties(engine_hit PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_test(NAME engine_instructions COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/count-instructions
    $<TARGET_FILE:engine_hit> $<TARGET_FILE:tarn_malloc_shared>)
endif()
