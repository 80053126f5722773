tarn_test(configure SOURCES configure.c LIBRARIES tarn_engine engine_checks
  LABELS threads memory)

if(TARN_SANITIZE OR NOT TARN_CLI)
  return()
endif()

# With the archive, so that a copy runs anywhere and for any user.
foreach(name service service_with_defaults)
  add_executable(control_${name} service.c)
  target_compile_definitions(control_${name} PRIVATE _GNU_SOURCE)
  target_compile_options(control_${name} PRIVATE -O1 -g -Wall -fno-builtin)
  target_link_libraries(control_${name} PRIVATE tarn_malloc_static Threads::Threads)
endforeach()
target_compile_definitions(control_service_with_defaults PRIVATE DEFAULTS="control")

find_program(SYSTEM_PYTHON python3 HINTS /usr/bin)
set(environment TARN=${PROJECT_BINARY_DIR}/bin/tarn SERVICE=$<TARGET_FILE:control_service>
  SERVICE_WITH_DEFAULTS=$<TARGET_FILE:control_service_with_defaults>)
foreach(part thread commands guards)
  add_test(NAME control_${part} COMMAND ${SYSTEM_PYTHON} -B -m unittest test_${part}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(control_${part} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 300)
endforeach()
