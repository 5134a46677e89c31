find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
# These warnings are for our own code.
set_property(DIRECTORY PROPERTY COMPILE_OPTIONS "")
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NB_SUPPRESS_WARNINGS native.cpp)
target_compile_options(_native PRIVATE -Wall -Wextra $<$<BOOL:${TBQ_WARNINGS_AS_ERRORS}>:-Werror>)
target_link_libraries(_native PRIVATE tbq_api)
tbq_loads_algebra(_native)
set_target_properties(_native PROPERTIES INSTALL_RPATH "$ORIGIN/lib/tb-quant")
install(TARGETS _native DESTINATION . COMPONENT python)
