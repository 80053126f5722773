tarn_test(arena SOURCES arena.c LIBRARIES tarn_engine LABELS memory)
tarn_test(arena_model SOURCES model.c LIBRARIES tarn_engine LABELS memory)
tarn_test(arena_misuse SOURCES misuse.c LIBRARIES tarn_shared)
tarn_test(arena_threads SOURCES threads.c LIBRARIES tarn_shared LABELS threads)

# Under ASan an arena would get its blocks from ASan. These two test the real ones, and the model
# then runs again on a watched arena.
if(TARGET test_arena_model)
  set_tests_properties(arena arena_model PROPERTIES ENVIRONMENT TARN_OPTIONS=watch=0)
  add_test(NAME arena_model_watched COMMAND test_arena_model)
  if(NOT TARN_SANITIZE)
    set_tests_properties(arena_model_watched PROPERTIES ENVIRONMENT TARN_OPTIONS=debug=1)
  endif()
endif()
