#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "array/compiler.hpp"
#include "array/readers.hpp"

namespace weft::detail::arrays {

/// Submits the tasks of one computation, each right after those that it needs. Older tasks run first, so a chunk is
/// used soon after it is made. It holds a chunk's future until the last task that reads it is submitted.
/// Some of those may never be needed, so drop it before waiting for any result.
class Planner {
 public:
  /// Each of the arrays is then to be submitted once.
  Planner(const Client& client, const std::vector<array::Array>& arrays);

  /// In C order.
  void submit(const Node& node, const std::function<void(const Box&, const Future<Block>&)>& take);

  /// Whether GPU tasks make the chunks of a node that this computation uses. A mere copy is made where its source was.
  [[nodiscard]] bool is_made_on_gpu(const Node& node);

 private:
  struct Kept {
    Future<Block> future;
    std::int64_t reads_left;
  };
  /// A node whose chunks tasks make.
  struct Stage {
    bool is_result = false;
    std::optional<bool> is_made_on_gpu{};
    Readers readers{};
    std::unordered_map<std::int64_t, Kept> chunks{};
  };

  const Compiled& program_of(const Node& node, DType dtype);
  /// The chunk with this number in C order.
  Future<Block> chunk(const Node& node, std::int64_t number);
  Future<Block> checked_chunk(const Node& node, std::int64_t number);
  Future<Block> make_chunk(const Node& node, std::int64_t number);
  Future<Block> reduce(const Node& node, const Reduced& how, const Shape& index);
  /// Completes `work` with the program of `node`, and submits it.
  Future<Block> fuse(const Node& node, DType dtype, Work work);
  [[nodiscard]] Client client_for(const Work& work, bool uses_card) const;
  void add_blocks(const Node& stored, const Leaf& leaf, const Box& box, Segments& segments,
                  std::vector<Future<Block>>& blocks);

  bool uses_cards_;
  bool is_durable_;
  Client users_;       ///< For the user's own tasks.
  Client on_host_;     ///< For weft's.
  Client on_card_;     ///< For those of weft's that suit a card.
  Client in_passing_;  ///< For those that only hand values on, which no checkpoint should keep.
  int depth_ = 0;
  std::map<std::pair<const Node*, DType>, Compiled> programs_;
  std::map<const Node*, Stage> stages_;
};

}  // namespace weft::detail::arrays
