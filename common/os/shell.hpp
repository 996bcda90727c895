#pragma once

#include <string>
#include <vector>

namespace weft::detail {

/// An argument, quoted if a shell would not read it back as it is.
[[nodiscard]] std::string shell_word(const std::string& word);

/// A command line in which a shell finds exactly these words.
[[nodiscard]] std::string shell_line(const std::vector<std::string>& words);

}  // namespace weft::detail
