# The `tarn` command. Unlike the library it has dependencies, and their lack stops only the command.
include(GNUInstallDirs)
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(TARN_CLI_NEEDS QUIET IMPORTED_TARGET jansson>=2.11 libdw>=0.171 libelf)
endif()
if(NOT TARN_CLI_NEEDS_FOUND)
  message(WARNING "The tarn command is not built: it needs pkg-config, jansson and libdw. "
    "Run `scripts/install-packages build`, or configure with -DTARN_CLI=OFF.")
  return()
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
  report.c snapshot.c symbols.c debuginfo.c ranking.c verdict.c
  output.c print.c html.c pprof.c)
set_target_properties(tarn_cli PROPERTIES OUTPUT_NAME tarn)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(tarn_cli PRIVATE _GNU_SOURCE _FILE_OFFSET_BITS=64
  TARN_CLI_VERSION="${PROJECT_VERSION}" TARN_BIN_TO_LIB="${bin_to_lib}")
target_compile_options(tarn_cli PRIVATE ${TARN_WARNINGS})
target_include_directories(tarn_cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# The C++ runtime is there for its demangler. Naming the file spares the need for a C++ compiler.
target_link_libraries(tarn_cli PRIVATE PkgConfig::TARN_CLI_NEEDS -l:libstdc++.so.6)

install(TARGETS tarn_cli)
install(FILES ${PROJECT_SOURCE_DIR}/docs/man/tarn.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
