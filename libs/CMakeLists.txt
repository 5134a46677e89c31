# One static library per folder. Each may use only what it is linked to here.
function(tbq_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "PUBLIC;PRIVATE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(tbq_${name} STATIC ${sources})
  target_include_directories(tbq_${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(tbq_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

tbq_library(base PUBLIC fmt::fmt nlohmann_json::nlohmann_json PRIVATE PkgConfig::xxhash
            PkgConfig::re2 Iconv::Iconv)
tbq_library(io PUBLIC tbq_base PRIVATE PkgConfig::re2)
tbq_library(kernels PUBLIC tbq_base PRIVATE PkgConfig::hwy)
set_target_properties(tbq_kernels PROPERTIES UNITY_BUILD OFF) # Each file includes itself.
tbq_library(codecs PUBLIC tbq_kernels)
tbq_library(model PUBLIC tbq_codecs tbq_io)
tbq_library(plan PUBLIC tbq_model PRIVATE PkgConfig::re2)
tbq_library(formats PUBLIC tbq_plan PRIVATE PkgConfig::re2 ${TBQ_SENTENCEPIECE})
tbq_library(engine PUBLIC tbq_model PRIVATE TBB::tbb Threads::Threads)
tbq_library(output PUBLIC tbq_engine tbq_formats)
tbq_library(calibrate PUBLIC tbq_output PRIVATE ${CMAKE_DL_LIBS})
tbq_library(jobs PUBLIC tbq_calibrate)
tbq_library(batch PUBLIC tbq_jobs)
tbq_library(results PUBLIC tbq_jobs)

add_library(tbq_algebra MODULE algebra/algebra.cpp)
target_include_directories(tbq_algebra PRIVATE .)
target_include_directories(tbq_algebra SYSTEM PRIVATE ${TBQ_DNNL_INCLUDE_DIR})
target_link_libraries(tbq_algebra PRIVATE ${TBQ_DNNL} gomp Eigen3::Eigen)
set_target_properties(tbq_algebra PROPERTIES OUTPUT_NAME tbquant-algebra-${PROJECT_VERSION})
target_compile_definitions(tbq_calibrate
                           PRIVATE TBQ_ALGEBRA_MODULE="$<TARGET_FILE_NAME:tbq_algebra>")
add_dependencies(tbq_calibrate tbq_algebra)

# Lets a program or library in the build tree find that module.
function(tbq_loads_algebra target)
  set_property(TARGET ${target} APPEND PROPERTY BUILD_RPATH $<TARGET_FILE_DIR:tbq_algebra>)
  # Unlike a RUNPATH, an RPATH also serves the libraries' own dependencies.
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
endfunction()

target_compile_definitions(tbq_base
  PRIVATE $<$<BOOL:${TBQ_XXHASH_DISPATCH}>:TBQ_XXHASH_DISPATCH>)

# The Python module holds these objects itself, since a wheel cannot hold a library's links.
add_library(tbq_api OBJECT api/tbquant.cpp)
target_include_directories(tbq_api PUBLIC api/include)
target_link_libraries(tbq_api PUBLIC tbq_results)

# Shared, so that a program that uses it needs none of the development packages above.
add_library(tbquant SHARED)
add_library(tbquant::tbquant ALIAS tbquant)
target_link_libraries(tbquant PRIVATE tbq_api)
tbq_loads_algebra(tbquant)
# Templates of other libraries would export our internals, for a program's own to take their place.
target_link_options(tbquant PRIVATE LINKER:--exclude-libs,ALL)
target_compile_features(tbquant PUBLIC cxx_std_20)
target_include_directories(
  tbquant PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/api/include>
                 $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(
  tbquant PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION
                     ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

if(TBQ_SANITIZE MATCHES undefined)
  # oneTBB's headers cast a task after they have destroyed it.
  set_source_files_properties(engine/pipeline.cpp engine/parallel.cpp
                              PROPERTIES COMPILE_OPTIONS -fno-sanitize=vptr)
endif()
