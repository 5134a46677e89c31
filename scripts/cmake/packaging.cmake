include(CMakePackageConfigHelpers)

# lib/tb-quant holds the algebra module, and in the .tar.gz the libraries too. Elsewhere those are
# found where they were at build time.
file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(tb-quant PROPERTIES INSTALL_RPATH "$ORIGIN/${lib_from_bin}/tb-quant")
set_target_properties(tbquant PROPERTIES INSTALL_RPATH "$ORIGIN/tb-quant")
set_target_properties(tb-quant tbquant tbq_algebra PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
set_target_properties(tbq_algebra PROPERTIES INSTALL_RPATH "$ORIGIN")
target_link_options(tbq_algebra PRIVATE LINKER:--disable-new-dtags)
# The build tree has that layout too. Otherwise CMake would pad its search paths with empty entries,
# which stand for the current folder, and that may hold a stranger's files.
set_target_properties(tb-quant tbquant tbq_algebra PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
cmake_path(SET built_lib NORMALIZE ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${lib_from_bin})
set_target_properties(tbquant PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${built_lib})
set_target_properties(tbq_algebra PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${built_lib}/tb-quant)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME product)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tbquant)
set(doc_dir ${CMAKE_INSTALL_DATADIR}/doc/tb-quant)
# A wheel takes only this component of the product.
install(TARGETS tb-quant COMPONENT program)
install(TARGETS tbquant EXPORT tbquant)
install(TARGETS tbq_algebra DESTINATION ${CMAKE_INSTALL_LIBDIR}/tb-quant COMPONENT program)
install(DIRECTORY libs/api/include/ TYPE INCLUDE)
install(EXPORT tbquant NAMESPACE tbquant:: FILE tbquant-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(tbquant-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/tbquant-config-version.cmake DESTINATION ${package_dir})
install(FILES apps/tb-quant/tb-quant.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES apps/tb-quant/completion.bash RENAME tb-quant
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES README.md LICENSE DESTINATION ${doc_dir})
install(DIRECTORY docs DESTINATION ${doc_dir})
install(PROGRAMS scripts/slurm-batch DESTINATION ${doc_dir}/scripts)

install(
  CODE "set(binary \"$<TARGET_FILE:tb-quant>\")
        set(module \"$<TARGET_FILE:tbq_algebra>\")
        set(is_wheel ${TBQ_BUILD_PYTHON})
        set(library_dir \"${CMAKE_INSTALL_LIBDIR}/tb-quant\")
        set(notice_dir \"${doc_dir}/bundled\")
        include(\"${CMAKE_CURRENT_LIST_DIR}/bundle.cmake\")"
  COMPONENT bundled
  EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The tb-quant developers")
set(CPACK_PACKAGE_DESCRIPTION "Converts GGUF, safetensors and .tbm models, singly or by folder.")
set(CPACK_PACKAGE_FILE_NAME tb-quant-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_COMPONENTS_ALL product program bundled)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
# Only the archive installs by component, and so only it gets the bundled libraries.
set(CPACK_ARCHIVE_COMPONENT_INSTALL ON)
set(CPACK_COMPONENT_INCLUDE_TOPLEVEL_DIRECTORY ON)
include(CPack)
