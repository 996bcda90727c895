#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/symbols/module.hpp"
#include "client/symbols/source_frame.hpp"

struct Dwfl;

namespace weft::detail {

/// Names the code at the addresses of a process, with libdw. It reads the modules' files when they are first needed,
/// which may be slow, and their separate debug files if those are installed. It never asks a debuginfod server.
/// One thread at a time may use it.
class Symbolizer {
 public:
  struct Symbol {
    const char* name;  ///< Mangled. Valid as long as the Symbolizer.
    std::uintptr_t start;
  };

  /// A module whose file is unreadable, or has another build id by now, has no names. Throws std::bad_alloc.
  explicit Symbolizer(std::vector<Module> modules);
  Symbolizer(const Symbolizer&) = delete;
  Symbolizer& operator=(const Symbolizer&) = delete;
  ~Symbolizer();

  /// Null for an address outside the modules.
  [[nodiscard]] const Module* module_at(std::uintptr_t address) const;
  /// The address as the module's file has it, which is what a debugger or `objdump` shows.
  [[nodiscard]] std::uintptr_t file_address(std::uintptr_t address);
  /// The function around the address, from the symbol tables.
  [[nodiscard]] std::optional<Symbol> symbol_at(std::uintptr_t address);
  /// That function's demangled name, or an empty string.
  [[nodiscard]] std::string function_at(std::uintptr_t address);
  /// The function around the address, last, and before it the calls that are inlined there. Never empty.
  [[nodiscard]] std::vector<SourceFrame> frames_at(std::uintptr_t address);

  /// For unwinding with libdw.
  [[nodiscard]] Dwfl* session() const { return session_.get(); }

 private:
  struct File;

  [[nodiscard]] File* file_at(std::uintptr_t address) const;

  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
  std::map<std::uintptr_t, std::unique_ptr<File>> files_;  // By their ends.
};

/// Whether the module is the C or C++ runtime, whose lines would tell a user nothing.
[[nodiscard]] bool is_system_library(const Module& module);

}  // namespace weft::detail
