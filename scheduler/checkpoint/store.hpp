#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "scheduler/checkpoint/answers.hpp"
#include "scheduler/checkpoint/row_index.hpp"

namespace weft::detail::checkpoint {

class Clerk;
struct Errands;

/// A checkpoint, for a thread that must not wait for a disk. One thread uses it, and it has others for the waiting.
class Store {
 public:
  using NameOf = std::function<std::string(FunctionId)>;
  using Layouts = std::map<FunctionId, std::string>;

  /// Opens or makes the file. Throws Error if it is in use, is damaged, is not a checkpoint or cannot be written.
  /// `wake` is called on another thread when there are new answers, or it is no longer behind.
  Store(const std::string& file, std::function<void()> wake);
  /// Writes what it has been given, and logs an error if it cannot.
  ~Store();

  /// The build whose results come from now on.
  void set_build(const std::string& build);
  /// Notes what that build's functions take and return. If stored results had other types, it says which, and what to
  /// do.
  [[nodiscard]] std::string check_layouts(Layouts layouts);

  /// Most keys that are absent are answered before this returns.
  void submit(ArchiveOrders orders, const NameOf& name_of);
  [[nodiscard]] Answers take_answers();
  /// Blocks until what it has been given is on the disk or has failed. False if that takes longer than `limit`.
  bool flush(Duration limit);

  /// While it is, it should be given no more. A disk that fails does not make it so: results are then dropped.
  [[nodiscard]] bool is_behind();
  [[nodiscard]] Figures figures() const;
  [[nodiscard]] const std::string& file() const { return file_; }

 private:
  std::uint32_t source_for(FunctionId function, const NameOf& name_of, Errands& errands);
  [[nodiscard]] std::string describe_reuse(const Source& source) const;

  std::string file_;
  RowIndex index_;
  Row last_row_ = 0;
  std::map<std::uint32_t, Source> sources_;
  std::string build_;
  Layouts layouts_;
  std::map<FunctionId, std::uint32_t> current_sources_;
  bool told_of_reuse_ = false;
  bool told_of_limit_ = false;
  Answers answers_;
  std::unique_ptr<Clerk> clerk_;
};

}  // namespace weft::detail::checkpoint
