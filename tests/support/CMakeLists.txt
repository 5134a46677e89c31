# Needs no test framework, so that scripts/run can make its sample with it.
add_library(tbq_fixtures STATIC reference.cpp files.cpp tbm_file.cpp checkpoint_files.cpp
                                gguf_file.cpp gguf_blocks.cpp)
target_include_directories(tbq_fixtures PUBLIC ..)
target_link_libraries(tbq_fixtures PUBLIC nlohmann_json::nlohmann_json PkgConfig::re2)

add_executable(tbq-sample sample.cpp)
target_link_libraries(tbq-sample PRIVATE tbq_fixtures)

add_executable(tbq-logits logits.cpp)
target_link_libraries(tbq-logits PRIVATE tbq_calibrate)
tbq_loads_algebra(tbq-logits)
