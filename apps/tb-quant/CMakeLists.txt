file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(tb-quant ${sources})
target_include_directories(tb-quant PRIVATE .)
target_include_directories(tb-quant SYSTEM PRIVATE ${TBQ_TOML_INCLUDE_DIR})
target_link_libraries(tb-quant PRIVATE tbq_batch tbq_results PkgConfig::re2 CLI11::CLI11 spdlog::spdlog
                                       Threads::Threads)
target_compile_definitions(tb-quant PRIVATE TBQ_VERSION="${PROJECT_VERSION}")
tbq_loads_algebra(tb-quant)
# So that `cmake --install` works after building this target alone.
add_dependencies(tb-quant tbquant)
