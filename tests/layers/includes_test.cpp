// The #include lines of the product respect the order of its folders, which docs/architecture.md explains.

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"

namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

/// A folder may include only itself and those after it.
constexpr auto layers = std::to_array<std::string_view>({"xgboost", "cli", "launch", "array", "worker", "scheduler",
                                                         "client", "transfer", "spill", "common", "proto", "include"});

struct Include {
  std::string header;
  bool quoted;
};

std::string folder_of(const std::string& file) { return file.substr(0, file.find('/')); }

bool is_public(const std::string& file) { return file.starts_with("include/"); }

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

/// The included file's path from the root. Empty for another library's header.
std::string path_of(const Include& include) {
  if (include.header.ends_with(".pb.h")) return "proto/" + include.header;
  if (include.header.starts_with("weft/")) return "include/" + include.header;
  return include.quoted ? include.header : "";
}

class Tree {
 public:
  explicit Tree(fs::path root) : root_{std::move(root)} {
    for (const std::string_view folder : layers) {
      if (!fs::exists(root_ / folder)) continue;
      for (const fs::path& path : fs::recursive_directory_iterator{root_ / folder}) {
        if (path.extension() == ".cpp" || path.extension() == ".hpp" || path.extension() == ".cu") read(path);
      }
    }
  }

  [[nodiscard]] std::size_t size() const { return includes_.size(); }

  [[nodiscard]] Names violations() const {
    Names found;
    for (const auto& [file, includes] : includes_) {
      for (const Include& include : includes) {
        if (const char* fault = fault_of(file, include))
          found.emplace_back(file).append(" includes ").append(include.header).append(", ").append(fault);
      }
    }
    return found;
  }

  /// The folders, at any depth, from which a chain of includes leaves and comes back.
  [[nodiscard]] Names folders_in_cycles() const {
    std::map<fs::path, std::set<fs::path>> uses;
    for (const auto& [file, includes] : includes_) {
      const fs::path user = fs::path{file}.parent_path();
      for (const Include& include : includes) {
        const fs::path used = fs::path{include.header}.parent_path();
        if (include.quoted && used != user) uses[user].insert(used);
      }
    }
    Names found;
    for (const auto& [folder, direct] : uses) {
      std::set<fs::path> reached;
      for (std::vector<fs::path> next{direct.begin(), direct.end()}; !next.empty();) {
        const auto used = uses.find(next.back());
        next.pop_back();
        if (used != uses.end() && reached.insert(used->first).second)
          next.insert(next.end(), used->second.begin(), used->second.end());
      }
      if (reached.contains(folder)) found.push_back(folder);
    }
    return found;
  }

 private:
  void read(const fs::path& path) {
    std::vector<Include>& includes = includes_[path.lexically_relative(root_)];
    std::ifstream text{path};
    for (std::string line; std::getline(text, line);) {
      const std::size_t open = line.find_first_of("<\"");
      if (!line.starts_with("#include") || open == std::string::npos) continue;
      includes.push_back({line.substr(open + 1, line.find_first_of(">\"", open + 1) - open - 1), line[open] == '"'});
    }
  }

  [[nodiscard]] bool leads_to_io(const Include& include, std::set<std::string>& seen) const {
    if (is_for_io(include.header)) return true;
    const auto next = includes_.find(path_of(include));
    return next != includes_.end() && seen.insert(next->first).second &&
           std::ranges::any_of(next->second, [&](const Include& each) { return leads_to_io(each, seen); });
  }

  [[nodiscard]] const char* fault_of(const std::string& file, const Include& include) const {
    const std::string target = path_of(include);
    if (is_public(file) && !is_public(target) && !is_standard(include.header) && !is_adapted(file, include.header))
      return "which is neither public nor standard";
    if (!target.empty()) {
      if (folder_of(target) != "proto" && !fs::exists(root_ / target)) return "which is not a path from the root";
      const auto* user = std::ranges::find(layers, folder_of(file));
      if (std::find(user, layers.end(), folder_of(target)) == layers.end()) return "which is not below it";
      if (*user == "worker" && folder_of(target) == "scheduler") return "but neither may use the other";
    }
    std::set<std::string> seen;
    if (file.find("/core/") != std::string::npos && leads_to_io(include, seen))
      return "which brings Asio, protobuf or spdlog into a core";
    return nullptr;
  }

  fs::path root_;
  std::map<std::string, std::vector<Include>> includes_;
};

}  // namespace

TEST_CASE("the folders depend on each other one way") {
  const Tree tree{SOURCES};
  CHECK(tree.size() > 300);
  for (const std::string& violation : tree.violations()) FAIL_CHECK(violation);
  for (const std::string& folder : tree.folders_in_cycles()) FAIL_CHECK(folder + " is in a cycle of includes");
}

TEST_CASE("a cycle of subfolders is found") {
  const ScratchFolder root;
  root.write("common/a/x.hpp", "#include \"common/b/x.hpp\"\n");
  root.write("common/b/x.hpp", "#include \"common/c/x.hpp\"\n");
  root.write("common/d/x.hpp", "#include \"common/a/x.hpp\"\n");
  CHECK(Tree{root.path()}.folders_in_cycles().empty());
  root.write("common/c/x.hpp", "#include \"common/a/y.hpp\"\n");
  CHECK(Tree{root.path()}.folders_in_cycles() == Names{"common/a", "common/b", "common/c"});
}

TEST_CASE("each kind of wrong include is found") {
  const ScratchFolder root;
  for (const char* file : {"worker/device.hpp", "scheduler/task.hpp", "tests/fake.hpp", "include/weft/error.hpp"})
    root.write(file, "");
  root.write("common/loop.hpp", "#include <asio/io_context.hpp>\n#include <weft/error.hpp>\n");

  const auto [file, header, fault] = GENERATE(table<std::string, std::string, std::string>({
      {"common/a.cpp", "scheduler/task.hpp", "which is not below it"},
      {"worker/a.cpp", "device.hpp", "which is not a path from the root"},
      {"worker/a.cpp", "tests/fake.hpp", "which is not below it"},
      {"worker/a.cpp", "scheduler/task.hpp", "but neither may use the other"},
      {"include/weft/a.hpp", "common/loop.hpp", "which is neither public nor standard"},
      {"include/weft/a.hpp", "fmt/core.h", "which is neither public nor standard"},
      {"worker/core/a.cpp", "common/loop.hpp", "which brings Asio, protobuf or spdlog into a core"},
  }));
  root.write(file, "#include <vector>\n#include <weft/error.hpp>\n#include \"" + header + "\"\n");
  CHECK(Tree{root.path()}.violations() == Names{file + " includes " + header + ", " + fault});
}
