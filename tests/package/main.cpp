#include <iostream>
#include <tbquant/tbquant.hpp>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  tbquant::Options options;
  options.dtype = "int8";
  options.on_progress = [](const tbquant::Progress& progress) {
    std::cout << 100 * progress.done_bytes / progress.total_bytes << "%\n";
  };
  try {
    std::cout << tbquant::convert(argv[1], argv[2], options).output_bytes << " bytes\n";
  } catch (const tbquant::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
