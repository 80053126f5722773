# Unmodified programs under preload. TARN_OPTIONS in ctest's environment reaches them.
if(TARN_SANITIZE OR NOT TARGET tarn_malloc_shared)
  return()
endif()

foreach(program python compiler git sqlite redis)
  add_test(NAME program.${program}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run $<TARGET_FILE:tarn_malloc_shared> ${program})
  set_tests_properties(program.${program} PROPERTIES LABELS programs TIMEOUT 300)
endforeach()

# With this option, only MEMORY PURGE gives memory back.
add_test(NAME redis_memory COMMAND env TARN_OPTIONS=retain=1G
  ${CMAKE_CURRENT_SOURCE_DIR}/run $<TARGET_FILE:tarn_malloc_shared> redis_memory)
set_tests_properties(redis_memory PROPERTIES TIMEOUT 300)
