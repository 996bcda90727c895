#include <filesystem>
#include <fstream>

#include "tests/fuzz/targets.hpp"

#ifndef WEFT_FUZZ_TARGET
#define WEFT_FUZZ_TARGET framing
#endif

// Puts the samples into the corpus, which is the first argument.
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  if (*argc < 2 || !std::filesystem::is_directory((*argv)[1])) return 0;
  int number = 0;
  for (const std::string& sample : fuzz::WEFT_FUZZ_TARGET.samples()) {
    std::ofstream{std::filesystem::path{(*argv)[1]} / ("sample-" + std::to_string(++number)), std::ios::binary}
        << sample;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  fuzz::WEFT_FUZZ_TARGET.run({data, size});
  return 0;
}
