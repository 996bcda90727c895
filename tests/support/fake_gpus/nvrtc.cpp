// The stand-in for libnvrtc.so. Its "cubin" is the same source compiled for the host, which host_module.cpp loads.
#include <nvrtc.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <regex>
#include <sstream>

#include "tests/support/fake_gpus/host_module.hpp"
#include "tests/support/fake_gpus/node.hpp"

namespace fs = std::filesystem;

struct _nvrtcProgram {  // NOLINT(bugprone-reserved-identifier): nvrtc.h names it.
  std::string source;
  std::map<std::string, std::string> headers{};
  std::string log{};
  std::string image{};
};

namespace {

// The address sanitizer calls thread_block.cpp before each memory access. The alignment sanitizer traps a misaligned
// vector access.
constexpr const char* host_flags =
    " -std=c++17 -Og -shared -fPIC -pipe -w -nostdinc++ -nostdlib -fno-exceptions -fno-gnu-unique -ffp-contract=off"
    " -fsanitize=kernel-address --param asan-instrumentation-with-call-threshold=0"
    " -fsanitize=alignment,bounds -fsanitize-undefined-trap-on-error -I. -include '" FOLDER "/cuda_on_host.h'";

void write_file(const fs::path& path, const std::string& text) {
  fs::create_directories(path.parent_path());
  std::ofstream{path} << text;
}

std::string read_file(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream{path}.rdbuf();
  return text.str();
}

/// Returns source code that defines the two symbols which HostModule needs for each kernel that has a parameter.
std::string host_entries(const std::string& source) {
  static const std::regex kernel{R"((\w+)\(const ([\w:]+) \w+\) \{)"};
  std::string entries;
  for (std::sregex_iterator match{source.begin(), source.end(), kernel}, end; match != end; ++match) {
    entries += match->format(
        "extern \"C\" const unsigned long $1_parameter_bytes = sizeof($2);\n"
        "extern \"C\" [[gnu::no_sanitize_address]] void $1_on_host(const $2* given) { $1(*given); }\n");
  }
  return entries;
}

nvrtcResult give(const std::string& bytes, char* to) {
  bytes.copy(to, bytes.size());
  return NVRTC_SUCCESS;
}

}  // namespace

nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = CUDA_VERSION / 1000;
  *minor = 0;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  *count = 1;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int* architectures) {
  *architectures = 80;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char*, int count,
                               const char* const* headers, const char* const* names) {
  *program = new _nvrtcProgram{source};
  for (int i = 0; i < count; ++i) (*program)->headers[names[i]] = headers[i];
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete *program;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int, const char* const*) {
  std::string source = program->source;
  if (host_entries(source).empty()) {  // The source has no kernel that can be launched.
    program->image = "empty";
    return NVRTC_SUCCESS;
  }
  if (const fs::path kept = fake::option("SOURCES"); !kept.empty())
    write_file(kept / (std::to_string(std::hash<std::string>{}(source)) + ".cu"), source);
  if (!fake::option("MISCOMPILE").empty())
    source = std::regex_replace(source, std::regex{"apply<Op::add>"}, "apply<Op::subtract>");

  std::string name = fs::temp_directory_path() / "weft-fake-nvrtc-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) return NVRTC_ERROR_INTERNAL_ERROR;
  const fs::path folder = name;
  for (const auto& [header, text] : program->headers) write_file(folder / header, text);
  write_file(folder / "kernel.cpp", source + host_entries(source));
  const std::string command = "cd '" + name + "' && LD_PRELOAD= '" HOST_COMPILER "'" + host_flags +
                              " kernel.cpp '" CORE_LIBRARY "' -lm -lc -o kernel.so 2>log";
  // The exit status is lost if the program reaps its own children, so success is judged by whether the library exists.
  static_cast<void>(std::system(command.c_str()) == 0);
  program->log = read_file(folder / "log") + '\0';
  const std::string library = read_file(folder / "kernel.so");
  fs::remove_all(folder);
  const fake::ImageHeader header{fake::host_image_magic, 1, sizeof header, library.size()};
  program->image = std::string{reinterpret_cast<const char*>(&header), sizeof header} + library;
  return library.empty() ? NVRTC_ERROR_COMPILATION : NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
  *size = program->log.size();
  return NVRTC_SUCCESS;
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) { return give(program->log, log); }

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  *size = program->image.size();
  return NVRTC_SUCCESS;
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) { return give(program->image, cubin); }
