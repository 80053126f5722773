# Defines tarn::tarn and tarn::tarn_static, and on Linux tarn::malloc and tarn::malloc_static.
include("${CMAKE_CURRENT_LIST_DIR}/tarn-targets.cmake")
