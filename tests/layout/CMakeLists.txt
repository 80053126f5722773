if(NOT TARN_SANITIZE)
  add_test(NAME layout COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check Sources)
  add_test(NAME layout_checker COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check Checker)
endif()
