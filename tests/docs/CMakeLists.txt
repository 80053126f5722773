if(NOT TARN_SANITIZE)
  add_test(NAME docs COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check)
endif()
