# Tests that suit every platform. `run` builds them alone, with TARN_TESTS=portable.
tarn_test(platform_system SOURCES system.c LIBRARIES tarn_engine)
tarn_test(platform_general SOURCES general.c LIBRARIES tarn_shared)
