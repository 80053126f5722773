tarn_test(pool SOURCES pool.c LIBRARIES tarn_shared LABELS memory)
tarn_test(multipool SOURCES multipool.c LIBRARIES tarn_shared LABELS memory)
tarn_test(pool_model SOURCES model.c check.c LIBRARIES tarn_engine LABELS memory)
tarn_test(pool_failure SOURCES failure.c check.c LIBRARIES tarn_engine LABELS memory)
tarn_test(pool_threads SOURCES threads.c check.c LIBRARIES tarn_engine LABELS threads)
tarn_test(pool_misuse SOURCES misuse.c LIBRARIES tarn_shared)
tarn_test(pool_footprint SOURCES footprint.c LIBRARIES tarn_shared)

# Under ASan a pool would get each object from ASan's malloc, and its spans would go untested.
foreach(name pool multipool pool_model pool_failure)
  if(TARGET test_${name})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT TARN_OPTIONS=watch=0)
  endif()
endforeach()

# The same models with every object watched: by ASan if it is there, and otherwise by debug mode.
if(TARGET test_pool_model)
  add_test(NAME pool_model_watched COMMAND test_pool_model watched)
  set_tests_properties(pool_model_watched PROPERTIES LABELS memory TIMEOUT 300)
  if(NOT TARN_SANITIZE)
    set_tests_properties(pool_model_watched PROPERTIES ENVIRONMENT TARN_OPTIONS=debug=1)
  endif()
endif()
