# Everything that building and testing need, without root. See docs/install.md.
name: tb-quant
channels:
  - conda-forge
dependencies:
  - cxx-compiler
  - cmake
  - make
  - pkg-config
  - tbb-devel
  - libhwy
  - cli11
  - spdlog
  - fmt
  - nlohmann_json
  - xxhash
  - re2
  - tomlplusplus
  - gtest
  - gmock
  - pugixml
  - benchmark
