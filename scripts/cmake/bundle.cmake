# Runs at install time: copies every library that `binary` and `module` need, except the C library,
# and the copyright notices that Debian keeps for them.
set(from_host "^ld-" "^lib(c|m|dl|rt|pthread)\\.so")
if(is_wheel)
  # One process has one C++ runtime, which other Python modules may need to be newer.
  list(APPEND from_host "^lib(stdc\\+\\+|gcc_s)\\.so")
endif()
file(
  GET_RUNTIME_DEPENDENCIES
  EXECUTABLES ${binary}
  MODULES ${module}
  RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES ${from_host})
foreach(library ${libraries})
  get_filename_component(name ${library} NAME)
  get_filename_component(real ${library} REALPATH)
  file(INSTALL ${real} DESTINATION ${CMAKE_INSTALL_PREFIX}/${library_dir} RENAME ${name} TYPE FILE)
  get_filename_component(real_name ${real} NAME)
  execute_process(COMMAND dpkg-query --search "*/${real_name}" OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" package "${owner}")
  if(EXISTS /usr/share/doc/${package}/copyright)
    file(INSTALL /usr/share/doc/${package}/copyright
         DESTINATION ${CMAKE_INSTALL_PREFIX}/${notice_dir} RENAME ${package} TYPE FILE)
  endif()
endforeach()
