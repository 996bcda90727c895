#include "launch/slurm/shebang.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <weft/error.hpp>

#include "common/base/text.hpp"

namespace weft::detail::slurm {
namespace {

/// Linux before 5.1 cuts a longer line short, without an error.
constexpr std::size_t max_length = 127;

std::string name_of(const std::string& path) { return std::filesystem::path{path}.filename(); }

}  // namespace

Shell shell_of(std::string_view shebang) {
  const auto refusal = [&](std::string_view why) {
    return Error{fmt::format("--shebang '{}' {}. Give a line such as '#!/bin/bash -l'.",
                             printable(shortened(shebang, max_length)), why)};
  };
  if (printable(shebang) != shebang) throw refusal("has a line break or another control character");
  if (shebang.size() > max_length) throw refusal(fmt::format("is longer than {} bytes", max_length));
  if (!shebang.starts_with("#!")) throw refusal("does not start with #!");
  const std::vector<std::string> words = split(shebang.substr(2), ' ');
  if (words.empty() || !words[0].starts_with('/')) throw refusal("does not give the shell's full path");
  const bool splits_arguments = name_of(words[0]) == "env" && words.size() > 1 && words[1].starts_with("-S");
  if (words.size() > 2 && !splits_arguments) throw refusal("has several arguments, which Linux would pass as one");

  for (const std::string& word : words) {
    const std::string name = name_of(word.starts_with("-S") ? word.substr(2) : word);
    if (name.starts_with("bash")) return Shell::bash;
    if (name == "sh" || name == "dash" || name == "ksh" || name == "zsh") return Shell::posix;
  }
  throw refusal("names none of bash, sh, dash, ksh and zsh, which can run the job script");
}

}  // namespace weft::detail::slurm
