// count_tree DIR: counts the regular files under DIR, their lines and their bytes, with one nested task per folder.
// Like find, it does not follow the symbolic links that it meets, and goes on past what it cannot read.

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include <weft/weft.hpp>

namespace fs = std::filesystem;

struct Counts {
  long files = 0;
  long lines = 0;
  long bytes = 0;
  std::vector<std::string> problems;
};

void count_file(const fs::path& path, Counts& counts) {
  ++counts.files;
  std::ifstream file{path, std::ios::binary};
  std::array<char, 65'536> block;
  while (file.read(block.data(), block.size()).gcount() > 0) {
    counts.lines += std::count(block.data(), block.data() + file.gcount(), '\n');
    counts.bytes += file.gcount();
  }
  if (!file.eof()) counts.problems.push_back(path.string() + ": cannot be read");
}

Counts count_folder(const std::string& folder) {
  weft::Client client = weft::get_client();
  Counts counts;
  std::vector<weft::Future<Counts>> subfolders;
  try {
    for (const fs::directory_entry& entry : fs::directory_iterator{folder}) {
      if (entry.is_symlink()) continue;
      if (entry.is_directory()) subfolders.push_back(client.submit(count_folder, entry.path().string()));
      if (entry.is_regular_file()) count_file(entry.path(), counts);
    }
  } catch (const fs::filesystem_error& error) {
    counts.problems.push_back(folder + ": " + error.code().message());
  }

  for (const Counts& below : client.gather(subfolders)) {
    counts.files += below.files;
    counts.lines += below.lines;
    counts.bytes += below.bytes;
    counts.problems.insert(counts.problems.end(), below.problems.begin(), below.problems.end());
  }
  return counts;
}
WEFT_TASK(count_folder);

int main(int argc, char** argv) {
  weft::Client client = weft::init(argc, argv);
  if (argc != 2) {
    std::cerr << "usage: count_tree DIR\n";
    return 2;
  }
  const Counts counts = client.submit(count_folder, std::string{argv[1]}).get();
  for (const std::string& problem : counts.problems) std::cerr << "count_tree: " << problem << '\n';
  std::cout << counts.files << " files, " << counts.lines << " lines, " << counts.bytes << " bytes\n";
  return counts.problems.empty() ? 0 : 1;
}
