if(NOT TARN_SANITIZE)
  add_test(NAME drain_model
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${CMAKE_CURRENT_SOURCE_DIR}/drain.pml)
endif()
