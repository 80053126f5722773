# Each route by which Tarn reaches a project, taken from outside the checkout.
if(TARN_SANITIZE OR NOT TARGET tarn_cli OR NOT TARN_INSTALL)
  return()
endif()

add_test(NAME install COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/routes.py)
set_tests_properties(install PROPERTIES TIMEOUT 600 COST 100
  ENVIRONMENT "TARN_BUILD=${PROJECT_BINARY_DIR};TARN_VERSION=${PROJECT_VERSION}")

# For the linter only: the test builds these as a user would.
add_library(install_programs OBJECT EXCLUDE_FROM_ALL user/faces.c user/indirect.c)
target_link_libraries(install_programs PRIVATE tarn_shared)
