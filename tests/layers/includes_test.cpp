// The #include lines of the product keep to the order of folders in docs/architecture.md. The build refuses some wrong
// includes too, but not those that a link or a relative path happens to allow.

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "support/catch.hpp"
#include "support/scratch_folder.hpp"

namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

std::string between(const std::string& line, const char* openers, const char* closers) {
  const std::size_t start = line.find_first_of(openers) + 1;
  return line.substr(start, line.find_first_of(closers, start) - start);
}

std::string folder_of(const std::string& file) { return file.substr(0, file.find('/')); }

bool is_public(const std::string& file) { return file.find("/include/weft/") != std::string::npos; }

bool is_standard(const std::string& header) { return header.find_first_of("./") == std::string::npos; }

/// Whether the file is a header that users include to work with this other library.
bool is_adapted(const std::string& file, const std::string& header) {
  return (file.ends_with("/weft/cuda.hpp") && header.starts_with("cuda")) ||
         (file.ends_with("/weft/eigen.hpp") && header.starts_with("Eigen/")) ||
         (file.ends_with("/weft/json.hpp") && header.starts_with("nlohmann/"));
}

bool is_for_io(const std::string& header) {
  return header.ends_with(".pb.h") || header.starts_with("asio") || header.starts_with("google/protobuf/") ||
         header.starts_with("spdlog/");
}

class Tree {
 public:
  explicit Tree(fs::path root) : root_{std::move(root)} {
    std::ifstream page{root_ / "docs/architecture.md"};
    for (std::string line; std::getline(page, line) && line != "## Folders";) continue;
    for (std::string line; std::getline(page, line) && !line.starts_with("## ");) {
      if (line.starts_with("| `")) order_.push_back(between(line, "`", "/`"));
    }
    for (const std::string& folder : order_) {
      for (const fs::path& path : fs::recursive_directory_iterator{root_ / folder}) {
        // A folder with a target of its own is included by its last name.
        if (path.filename() == "CMakeLists.txt") bases_.insert(path.parent_path().parent_path());
        if (path.filename() == "include") bases_.insert(path);
        if (path.extension() == ".cpp" || path.extension() == ".hpp" || path.extension() == ".cu") read(path);
      }
    }
  }

  [[nodiscard]] std::size_t size() const { return headers_.size(); }

  [[nodiscard]] Names violations() const {
    Names found;
    for (const auto& [file, headers] : headers_) {
      for (const std::string& header : headers) {
        if (const char* fault = fault_of(file, header))
          found.emplace_back(file).append(" includes ").append(header).append(", ").append(fault);
      }
    }
    return found;
  }

 private:
  void read(const fs::path& path) {
    Names& headers = headers_[path.lexically_relative(root_)];
    std::ifstream text{path};
    for (std::string line; std::getline(text, line);) {
      if (line.starts_with("#include")) headers.push_back(between(line, "<\"", ">\""));
    }
  }

  /// From the root. Empty for another library's header.
  [[nodiscard]] std::string locate(const std::string& file, const std::string& header) const {
    if (header.ends_with(".pb.h")) return "proto/" + header;
    std::vector<fs::path> bases{(root_ / file).parent_path(), root_};
    bases.insert(bases.end(), bases_.begin(), bases_.end());
    for (const fs::path& base : bases) {
      if (!is_standard(header) && fs::exists(base / header))
        return (base / header).lexically_normal().lexically_relative(root_);
    }
    return {};
  }

  [[nodiscard]] bool leads_to_io(const std::string& file, const std::string& header,
                                 std::set<std::string>& seen) const {
    if (is_for_io(header)) return true;
    const auto next = headers_.find(locate(file, header));
    return next != headers_.end() && seen.insert(next->first).second &&
           std::ranges::any_of(next->second, [&](const auto& each) { return leads_to_io(next->first, each, seen); });
  }

  [[nodiscard]] const char* fault_of(const std::string& file, const std::string& header) const {
    const std::string target = locate(file, header);
    if (!target.empty()) {
      const auto user = std::ranges::find(order_, folder_of(file));
      if (std::find(user, order_.end(), folder_of(target)) == order_.end()) return "which is not below it";
      if (*user == "worker" && folder_of(target) == "scheduler") return "but neither may use the other";
    }
    if (is_public(file) && !is_public(target) && !is_standard(header) && !is_adapted(file, header))
      return "which is neither public nor standard";
    std::set<std::string> seen;
    if (file.find("/core/") != std::string::npos && leads_to_io(file, header, seen))
      return "which brings Asio, protobuf or spdlog into a core";
    return nullptr;
  }

  fs::path root_;
  Names order_;  ///< From the top.
  std::set<fs::path> bases_;
  std::map<std::string, Names> headers_;
};

}  // namespace

TEST_CASE("the folders depend on each other one way") {
  const Tree tree{SOURCES};
  CHECK(tree.size() > 300);
  for (const std::string& violation : tree.violations()) FAIL_CHECK(violation);
}

TEST_CASE("each kind of wrong include is found") {
  const ScratchFolder root;
  root.write("docs/architecture.md", "## Folders\n| `worker/` |\n| `scheduler/` |\n| `common/` |\n");
  for (const char* file : {"worker/gpu/CMakeLists.txt", "worker/gpu/card.hpp", "scheduler/task.hpp", "tests/fake.hpp",
                           "common/include/weft/error.hpp"})
    root.write(file, "");
  root.write("common/loop.hpp", "#include <asio/io_context.hpp>\n#include <weft/error.hpp>\n");

  const auto [file, header, fault] = GENERATE(table<std::string, std::string, std::string>({
      {"common/a.cpp", "scheduler/task.hpp", "which is not below it"},
      {"common/a.cpp", "gpu/card.hpp", "which is not below it"},
      {"scheduler/a.cpp", "../worker/gpu/card.hpp", "which is not below it"},
      {"worker/a.cpp", "tests/fake.hpp", "which is not below it"},
      {"worker/a.cpp", "scheduler/task.hpp", "but neither may use the other"},
      {"common/include/weft/a.hpp", "common/loop.hpp", "which is neither public nor standard"},
      {"common/include/weft/a.hpp", "fmt/core.h", "which is neither public nor standard"},
      {"worker/core/a.cpp", "common/loop.hpp", "which brings Asio, protobuf or spdlog into a core"},
  }));
  root.write(file, "#include <vector>\n#include <weft/error.hpp>\n#include \"" + header + "\"\n");
  CHECK(Tree{root.path()}.violations() == Names{file + " includes " + header + ", " + fault});
}
