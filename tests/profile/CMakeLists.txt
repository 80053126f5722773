# tests/cli/test_profile.py follows whole programs from `tarn run` to `tarn report`.
tarn_test(stats SOURCES stats.c LIBRARIES tarn_shared)
tarn_test(profile SOURCES profile.c LIBRARIES tarn_engine LABELS memory threads)
tarn_test(profile_weights SOURCES weights.c LIBRARIES tarn_engine)
foreach(name profile profile_weights)
  if(TEST ${name})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT TARN_OPTIONS=profile=${name}.json)
  endif()
endforeach()
