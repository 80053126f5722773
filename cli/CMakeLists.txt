# The `tarn` command. Unlike the library it has dependencies, and their lack stops only the command.
include(GNUInstallDirs)
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(TARN_CLI_NEEDS QUIET IMPORTED_TARGET
    jansson>=2.11 libdw>=0.171 libelf libprotobuf-c zlib)
endif()
find_library(TARN_LIBIBERTY iberty)
find_program(TARN_PROTOC_C protoc-c)
if(NOT TARN_CLI_NEEDS_FOUND OR NOT TARN_LIBIBERTY OR NOT TARN_PROTOC_C)
  message(WARNING "The tarn command is not built: it needs pkg-config, jansson, libdw, libiberty, "
    "protobuf-c and zlib. Run `scripts/install-packages build`, or configure with -DTARN_CLI=OFF.")
  return()
endif()

# Made while configuring, as the page is, so that a linter finds the header without a build.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS profile.proto)
if(${CMAKE_CURRENT_SOURCE_DIR}/profile.proto IS_NEWER_THAN ${CMAKE_CURRENT_BINARY_DIR}/profile.pb-c.c)
  execute_process(COMMAND ${TARN_PROTOC_C} --c_out=${CMAKE_CURRENT_BINARY_DIR} profile.proto
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "${TARN_PROTOC_C} could not compile profile.proto")
  endif()
endif()

# The report's page is put together from its three sources, and compiled in as bytes.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  page/page.html page/page.css page/page.js)
file(READ page/page.css STYLE)
file(READ page/page.js SCRIPT)
configure_file(page/page.html page.html @ONLY)
file(READ ${CMAKE_CURRENT_BINARY_DIR}/page.html page HEX)
string(REGEX REPLACE "(..)" "0x\\1,\n" page "${page}")
file(CONFIGURE OUTPUT page.inc CONTENT "${page}")

add_executable(tarn_cli
  main.c support.c
  run.c preload.c program.c
  snapshot.c gather.c debuginfo.c frame.c symbols.c ranking.c series.c processes.c growth.c
  target.c client.c control_commands.c terminal.c top_view.c top_command.c
  report_command.c report.c verdict.c
  output.c print.c json.c flame.c html.c pprof.c ${CMAKE_CURRENT_BINARY_DIR}/profile.pb-c.c)
set_target_properties(tarn_cli PROPERTIES OUTPUT_NAME tarn)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(tarn_cli PRIVATE _GNU_SOURCE _FILE_OFFSET_BITS=64
  TARN_CLI_VERSION="${PROJECT_VERSION}" TARN_BIN_TO_LIB="${bin_to_lib}")
target_compile_options(tarn_cli PRIVATE ${TARN_WARNINGS})
target_include_directories(tarn_cli SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# libiberty demangles C++ and Rust.
target_link_libraries(tarn_cli PRIVATE PkgConfig::TARN_CLI_NEEDS ${TARN_LIBIBERTY} m)

install(TARGETS tarn_cli)
install(FILES ${PROJECT_SOURCE_DIR}/docs/man/tarn.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
