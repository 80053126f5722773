find_package(Threads REQUIRED)

# tarn_objects(NAME SOURCE...): part of the libraries, compiled once for all of them.
function(tarn_objects name)
  add_library(${name} OBJECT ${ARGN})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  # The compiler must not turn malloc and memset into a call to calloc. Exceptions from new-handlers
  # pass through these frames.
  target_compile_options(${name} PRIVATE ${TARN_WARNINGS} -fno-builtin-malloc -fno-builtin-calloc
    -fno-builtin-realloc -fno-builtin-free -fno-plt -fasynchronous-unwind-tables)
  target_link_libraries(${name} PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

# Every folder but override/ is part of every library. Unit tests link tarn_engine directly.
file(GLOB sources CONFIGURE_DEPENDS *.c */*.c os/linux/*.c)
list(FILTER sources EXCLUDE REGEX "/override/[^/]*$")
tarn_objects(tarn_engine ${sources})

# tarn_library(NAME FILE_NAME OBJECTS...): the targets NAME_shared and NAME_static.
function(tarn_library name file_name)
  add_library(${name}_shared SHARED ${ARGN})
  add_library(${name}_static STATIC ${ARGN})
  foreach(target ${name}_shared ${name}_static)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file_name})
    target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
    target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  endforeach()
  set_target_properties(${name}_shared PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  target_link_options(${name}_shared PRIVATE
    LINKER:-z,nodelete,-z,now,--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
endfunction()

tarn_library(tarn tarn $<TARGET_OBJECTS:tarn_engine>)

# A sanitizer brings its own malloc.
if(NOT TARN_SANITIZE)
  tarn_objects(tarn_c_overrides override/malloc.c)
  tarn_objects(tarn_cxx_overrides override/operators.c)
  tarn_library(tarn_malloc tarn-malloc
    $<TARGET_OBJECTS:tarn_engine> $<TARGET_OBJECTS:tarn_c_overrides>)
  target_sources(tarn_malloc_shared PRIVATE $<TARGET_OBJECTS:tarn_cxx_overrides>)
  # Fork handlers that were registered before ours would run while we hold every lock.
  target_link_options(tarn_malloc_shared PRIVATE LINKER:-z,initfirst)
endif()
