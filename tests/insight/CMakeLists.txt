# tests/cli/test_profile.py follows whole programs from `tarn run` to `tarn report`.
tarn_test(stats SOURCES stats.c LIBRARIES tarn_shared)
tarn_test(profile SOURCES profile.c LIBRARIES tarn_engine LABELS memory threads)
if(TEST profile)
  set_tests_properties(profile PROPERTIES
    ENVIRONMENT TARN_OPTIONS=profile=${CMAKE_CURRENT_BINARY_DIR}/heap.json)
endif()
