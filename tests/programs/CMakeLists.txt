# Unmodified programs under preload. TARN_OPTIONS in ctest's environment reaches them.
if(TARN_SANITIZE OR NOT TARGET tarn_malloc_shared)
  return()
endif()

foreach(program python compiler git sqlite redis)
  add_test(NAME program.${program}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run $<TARGET_FILE:tarn_malloc_shared> ${program})
  set_tests_properties(program.${program} PROPERTIES LABELS programs TIMEOUT 300)
endforeach()
