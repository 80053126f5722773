if(NOT TARN_SANITIZE AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  add_test(NAME abi COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check $<TARGET_FILE_DIR:tarn_shared>)
  add_test(NAME abi_checker COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/try-changes $<TARGET_FILE_DIR:tarn_shared>)
endif()
