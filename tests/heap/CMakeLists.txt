tarn_test(heap SOURCES heap.c LIBRARIES tarn_engine LABELS memory)
tarn_test(heap_limits SOURCES limits.c LIBRARIES tarn_engine LABELS memory)
tarn_test(heap_model SOURCES model.c LIBRARIES tarn_engine LABELS memory)
tarn_test(heap_misuse SOURCES misuse.c LIBRARIES tarn_shared)
tarn_test(heap_threads SOURCES threads.c LIBRARIES tarn_engine LABELS threads memory)
tarn_test(heap_malloc SOURCES malloc.c LIBRARIES tarn_malloc_shared)

if(NOT TARN_SANITIZE)
  add_test(NAME heap_model_watched COMMAND test_heap_model)
  add_test(NAME heap_limits_watched COMMAND test_heap_limits)
  set_tests_properties(heap_model_watched heap_limits_watched
                       PROPERTIES ENVIRONMENT TARN_OPTIONS=debug=1)
  add_test(NAME heap_limits_profiled COMMAND test_heap_limits)
  set_tests_properties(heap_limits_profiled PROPERTIES
                       ENVIRONMENT TARN_OPTIONS=profile=heap_limits.json,profile_sample=1K)
endif()
