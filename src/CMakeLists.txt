include(${PROJECT_SOURCE_DIR}/cmake/prelink.cmake)

# The compiler must not turn malloc and memset into a call to calloc, nor look into the calls that
# forward.c leaves to the linker. Exceptions from new-handlers pass through these frames.
set(compile_options ${TARN_WARNINGS} $<$<CONFIG:>:-O2> -Wno-psabi -fno-lto -fasynchronous-unwind-tables
  -fno-builtin-malloc -fno-builtin-calloc -fno-builtin-realloc -fno-builtin-free)

if(MINGW AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  set(system windows)
  set(TARN_SYSTEM_LIBRARIES -lsynchronization -lntdll)
  # gcc checks formats against Microsoft's printf, though it links its own. The other code models
  # reach variables through shared stubs, which would keep internal names visible.
  list(APPEND compile_options -Wno-format -mcmodel=small)
  set(link_options -static-libgcc LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports-windows.map)
elseif(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  set(system linux)
  # Without the index, which gcc leaves out of a static program, call stacks cannot be walked.
  set(TARN_SYSTEM_LIBRARIES -pthread -ldl -Wl,--eh-frame-hdr)
  list(APPEND compile_options -pthread -fno-plt -fdata-sections)
  set(link_options LINKER:-z,nodelete,-z,now,--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
  # Small variables then share a page, which saves a short program a dozen page faults.
  list(APPEND link_options LINKER:--sort-section=alignment)
  # Some distributions link everything with -Bsymbolic-functions, which would split the heap in two.
  include(CheckLinkerFlag)
  check_linker_flag(C LINKER:-Bno-symbolic TARN_HAVE_NO_SYMBOLIC)
  if(TARN_HAVE_NO_SYMBOLIC)
    string(APPEND CMAKE_SHARED_LINKER_FLAGS " -Wl,-Bno-symbolic")
  endif()
else()
  message(FATAL_ERROR "Tarn builds for Linux, and for 64-bit Windows with mingw-w64. "
    "Its fixed heap, src/fixed/fixed.c, compiles alone for any system.")
endif()
set(TARN_SYSTEM_LIBRARIES ${TARN_SYSTEM_LIBRARIES} PARENT_SCOPE)

# tarn_objects(NAME SOURCE...): part of the libraries, compiled once for all of them.
function(tarn_objects name)
  add_library(${name} OBJECT ${ARGN})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden
    UNITY_BUILD OFF)
  target_include_directories(${name} BEFORE PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE _FILE_OFFSET_BITS=64)
  target_compile_options(${name} PRIVATE ${compile_options})
  target_link_libraries(${name} PUBLIC ${TARN_SYSTEM_LIBRARIES})
endfunction()

# The engine comes first, so that a program that only calls malloc maps little of the rest.
set(folders runtime malloc tcache central page meta sync os/${system} os profile heap pool arena debug)
list(TRANSFORM folders APPEND /*.c)
foreach(pattern ${folders})
  file(GLOB found CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${pattern})
  list(APPEND sources ${found})
endforeach()

# The same with assertions, lock ranks and validators. Unit tests link it directly.
if(TARN_TESTS)
  tarn_objects(tarn_engine ${sources})
  target_compile_definitions(tarn_engine PUBLIC TARN_CHECKED=1)
endif()

list(FILTER sources EXCLUDE REGEX "/validate\\.c$")
tarn_objects(tarn_core ${sources})
if(TARN_TESTS) # clang-tidy would read each source a second time
  set_target_properties(tarn_core PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endif()

# Its signal handler also runs in ThreadSanitizer's own thread, which cannot run instrumented code.
if(TARN_SANITIZE)
  set_source_files_properties(os/linux/pause.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)
endif()

# Apart, so that a static link that wants only the fixed heap gets only that.
tarn_objects(tarn_fixed_heap fixed/fixed.c)

# tarn_library(NAME FILE_NAME EXPORT_NAME OBJECTS library... [WEAK]): NAME_shared and NAME_static,
# known to users as tarn::EXPORT_NAME and tarn::EXPORT_NAME_static.
function(tarn_library name file_name export_name)
  cmake_parse_arguments(ARG WEAK "" OBJECTS ${ARGN})
  list(TRANSFORM ARG_OBJECTS REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  tarn_prelink(${file_name}.o ${ARG_WEAK} ${objects})
  add_library(${name}_shared SHARED ${objects} $<TARGET_OBJECTS:tarn_fixed_heap>)
  add_library(${name}_static STATIC ${file_name}.o $<TARGET_OBJECTS:tarn_fixed_heap>)
  add_dependencies(${name}_static ${ARG_OBJECTS})
  foreach(target ${name}_shared ${name}_static)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file_name} LINKER_LANGUAGE C)
    target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
    target_link_libraries(${target} PRIVATE ${TARN_SYSTEM_LIBRARIES})
    # For the C++ headers, in a folder that has a C++ compiler.
    target_compile_features(${target} INTERFACE $<$<NOT:$<CXX_COMPILER_ID:>>:cxx_std_17>)
  endforeach()
  set_target_properties(${name}_shared PROPERTIES EXPORT_NAME ${export_name}
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  set_target_properties(${name}_static PROPERTIES EXPORT_NAME ${export_name}_static)
  target_link_options(${name}_shared PRIVATE ${link_options})
  add_library(tarn::${export_name} ALIAS ${name}_shared)
  add_library(tarn::${export_name}_static ALIAS ${name}_static)
endfunction()

if(MINGW)
  tarn_library(tarn tarn tarn OBJECTS tarn_core)
  return()
endif()

# Weak, so that libtarn-malloc.a takes over in a program that links both archives.
tarn_library(tarn tarn tarn OBJECTS tarn_core WEAK)

# A sanitizer brings its own malloc.
if(TARN_SANITIZE)
  return()
endif()

file(GLOB overrides CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} override/*.c)
set(cxx_overrides override/operators.c override/cxx_runtime.c)
list(REMOVE_ITEM overrides ${cxx_overrides} override/archive_new.c)
tarn_objects(tarn_archive_new override/archive_new.c)
tarn_objects(tarn_c_overrides ${overrides})
tarn_objects(tarn_cxx_overrides ${cxx_overrides})
# Each fast path starts a cache line, so that its speed does not vary with the code before it.
target_compile_options(tarn_c_overrides PRIVATE -falign-functions=64)
target_compile_options(tarn_cxx_overrides PRIVATE -falign-functions=64)
tarn_library(tarn_malloc tarn-malloc malloc OBJECTS tarn_core tarn_c_overrides)
target_sources(tarn_malloc_shared PRIVATE $<TARGET_OBJECTS:tarn_cxx_overrides>)
target_sources(tarn_malloc_static PRIVATE $<TARGET_OBJECTS:tarn_archive_new>)
# So that the debug mode and the profiler are ready for other libraries' constructors.
target_link_options(tarn_malloc_shared PRIVATE LINKER:-z,initfirst)

# A program may allocate only through other libraries, and the linker would then leave Tarn out.
set(file "$<TARGET_LINKER_FILE:$<TARGET_NAME:tarn_malloc_shared>>")
target_link_options(tarn_malloc_shared INTERFACE
  "SHELL:-Wl,--push-state,--no-as-needed \"${file}\" -Wl,--pop-state")
target_link_options(tarn_malloc_static INTERFACE LINKER:--undefined=malloc)
