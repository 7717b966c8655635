# Installs the libraries with a CMake package and pkg-config files.

include(CMakePackageConfigHelpers)

set(weft_archive_directory ${CMAKE_INSTALL_LIBDIR}/weft)

function(_weft_install_headers name)
  foreach(header IN LISTS weft_${name}_HEADERS)
    file(REAL_PATH "${weft_include_root}/weft/${header}" source)
    cmake_path(GET header PARENT_PATH directory)
    install(FILES "${source}" DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/weft/${directory})
  endforeach()
endfunction()

# Installs `module`.pc, which has the contents of libweft.so. `link_mode` is DYNAMIC or STATIC for
# the archives, or SHARED for libweft.so.
function(_weft_install_pkg_config_file module link_mode)
  weft_compute_closure(shared_runtime ${link_mode})
  set(cflags -std=c++23 -fstack-clash-protection -fno-omit-frame-pointer "-I\${includedir}")
  set(libs "")
  if(link_mode STREQUAL "SHARED")
    set(libs "-L\${libdir}" -lweft)
  endif()
  foreach(name IN LISTS closure)
    list(TRANSFORM weft_${name}_INCLUDES PREPEND "-I\${includedir}/weft/")
    list(TRANSFORM weft_${name}_DEFINES PREPEND -D)
    list(APPEND cflags ${weft_${name}_INCLUDES} ${weft_${name}_DEFINES})
    list(APPEND libs ${weft_${name}_LINK_OPTIONS})
    if(weft_${name}_SOURCES AND NOT link_mode STREQUAL "SHARED")
      # It is one word, because pkg-config removes repeated words.
      set(archive "\${libdir}/weft/libweft_${name}.a")
      if(weft_${name}_ALWAYS_LINK)
        set(archive -Wl,--whole-archive,${archive},--no-whole-archive)
      endif()
      list(APPEND libs ${archive})
    endif()
  endforeach()

  set(requires "")
  foreach(target IN LISTS external_targets)
    weft_get_pkg_config_module(${target} required_module)
    list(APPEND requires ${required_module})
  endforeach()
  foreach(variable cflags libs requires)
    list(JOIN ${variable} " " ${variable})
  endforeach()

  # The paths are relative to the file, so that the installation can be moved.
  file(RELATIVE_PATH include_path
    "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
  configure_file(cmake/weft.pc.in ${module}.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/${module}.pc" DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

function(weft_install_libraries)
  set(package_lists "")
  foreach(name IN LISTS ARGN)
    weft_get_archive_target(${name} archive)
    set(targets weft_${name} ${archive})
    list(REMOVE_DUPLICATES targets)
    install(TARGETS ${targets} EXPORT weft ARCHIVE DESTINATION ${weft_archive_directory})
    _weft_install_headers(${name})
    weft_compute_closure(${name} DYNAMIC)
    string(APPEND package_lists "set(_weft_${name}_packages \"${packages}\")\n")
  endforeach()

  set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/weft)
  install(EXPORT weft NAMESPACE weft:: FILE weftTargets.cmake DESTINATION ${package_directory})
  configure_file(cmake/weftConfig.cmake.in weftConfig.cmake @ONLY)
  write_basic_package_version_file(weftConfigVersion.cmake COMPATIBILITY SameMinorVersion)
  install(FILES cmake/weftSupport.cmake "${PROJECT_BINARY_DIR}/weftConfig.cmake"
    "${PROJECT_BINARY_DIR}/weftConfigVersion.cmake" DESTINATION ${package_directory})

  if("shared_runtime" IN_LIST ARGN)
    _weft_install_pkg_config_file(weft DYNAMIC)
    _weft_install_pkg_config_file(weft-static STATIC)
    _weft_install_pkg_config_file(weft-shared SHARED)
  endif()
endfunction()
