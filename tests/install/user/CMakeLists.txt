# A user's project. ROUTE says how it gets Tarn, and SOURCE from where.
cmake_minimum_required(VERSION 3.18)
project(user C)

if(ROUTE STREQUAL "find_package")
  find_package(tarn ${VERSION} REQUIRED)
elseif(ROUTE STREQUAL "add_subdirectory")
  add_subdirectory(${SOURCE} tarn)
else()
  include(FetchContent)
  FetchContent_Declare(tarn GIT_REPOSITORY ${SOURCE} GIT_TAG main)
  FetchContent_MakeAvailable(tarn)
endif()

add_link_options(LINKER:--as-needed)
function(program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

program(faces faces.c tarn::tarn)
program(faces_static faces.c tarn::tarn_static)
program(indirect indirect.c tarn::malloc)
program(indirect_static indirect.c tarn::malloc_static)
