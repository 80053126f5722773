# What is installed. Each file finds the others from its own place, so the tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(libraries tarn_shared tarn_static)
if(TARGET tarn_malloc_shared)
  list(APPEND libraries tarn_malloc_shared tarn_malloc_static)
endif()
install(TARGETS ${libraries} EXPORT tarn INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/tarn TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/tarn RENAME copyright)

# For find_package.
set(staged ${PROJECT_BINARY_DIR}/staged)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tarn)
write_basic_package_version_file(${staged}/tarn-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT tarn NAMESPACE tarn:: FILE tarn-targets.cmake DESTINATION ${package_folder})
install(FILES cmake/tarn-config.cmake ${staged}/tarn-config-version.cmake
  DESTINATION ${package_folder})

# For pkg-config.
function(tarn_install_pc pc_name pc_description pc_libraries)
  if(IS_ABSOLUTE ${CMAKE_INSTALL_LIBDIR})
    set(pc_prefix ${CMAKE_INSTALL_PREFIX})
  else()
    string(REGEX REPLACE "[^/]+" ".." up ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
    set(pc_prefix \${pcfiledir}/${up})
  endif()
  foreach(folder LIBDIR INCLUDEDIR)
    string(REGEX REPLACE "^[^/].*" "\${prefix}/\\0" pc_${folder} ${CMAKE_INSTALL_${folder}})
  endforeach()
  list(JOIN TARN_SYSTEM_LIBRARIES " " pc_private)
  configure_file(cmake/tarn.pc.in ${staged}/${pc_name}.pc @ONLY)
  install(FILES ${staged}/${pc_name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

tarn_install_pc(tarn "${PROJECT_DESCRIPTION}" -ltarn)
if(TARGET tarn_malloc_shared)
  # One word, since build systems sort -l apart from other flags. The second -l is for those that
  # look only at libraries.
  tarn_install_pc(tarn-malloc "Tarn as the program's malloc and new"
    "-Wl,-L\${libdir},--undefined=malloc,--push-state,--no-as-needed,-ltarn-malloc,--pop-state -ltarn-malloc")
endif()

# A page is also found under the name of each function in its synopsis.
file(GLOB pages CONFIGURE_DEPENDS docs/man/*.[2-8])
foreach(page ${pages})
  get_filename_component(file_name ${page} NAME)
  string(REGEX MATCH ".$" section ${file_name})
  set(folder ${CMAKE_INSTALL_MANDIR}/man${section})
  install(FILES ${page} DESTINATION ${folder})

  file(READ ${page} text)
  string(REGEX REPLACE "^.*\n\\.SH SYNOPSIS" "" text "${text}")
  string(REGEX REPLACE "\n\\.SH .*" "" text "${text}")
  string(REGEX MATCHALL "tarn_[a-z_]+\\(" names "${text}")
  string(REPLACE "(" "" names "${names}")
  foreach(name ${names})
    if(section EQUAL 3 AND NOT EXISTS ${PROJECT_SOURCE_DIR}/docs/man/${name}.${section})
      file(WRITE ${staged}/${name}.${section} ".so man${section}/${file_name}\n")
      install(FILES ${staged}/${name}.${section} DESTINATION ${folder})
    endif()
  endforeach()
endforeach()
