# tests/cli/test_profile.py follows whole programs from `tarn run` to `tarn report`.
tarn_test(stats SOURCES stats.c LIBRARIES tarn_shared)
tarn_test(profile SOURCES profile.c LIBRARIES tarn_engine LABELS memory threads)
tarn_test(profile_weights SOURCES weights.c LIBRARIES tarn_engine)
foreach(name profile profile_weights)
  if(TEST ${name})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT TARN_OPTIONS=profile=${name}.json)
  endif()
endforeach()

# The same weights must hold where a block is longer than the gap between samples.
if(TEST profile_weights)
  add_test(NAME profile_weights_dense COMMAND test_profile_weights)
  set_tests_properties(profile_weights_dense PROPERTIES
    ENVIRONMENT TARN_OPTIONS=profile=dense.json,profile_sample=4K)
endif()
tarn_test(profile_owners SOURCES owners.c LIBRARIES tarn_engine)
if(TEST profile_owners)
  set_tests_properties(profile_owners PROPERTIES
    ENVIRONMENT TARN_OPTIONS=profile=owners.json,profile_sample=1,profile_keep=2)
endif()
