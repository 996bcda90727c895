#pragma once

#include "array/execution/common/loops.hpp"

/// The tasks that reduce groups. Their blocks of states cover some of the groups, in rising order, and have each
/// group's states together and in C order. Checkpoints store the names under which the tasks are registered.
namespace weft::detail::arrays {

using GroupList = std::vector<std::int32_t>;

/// Describes a task that reduces boxes which differ only along the grouped axis.
struct GroupSpec {
  Reduction reduction{};
  std::int64_t axis = 0;
  std::int64_t group_count = 0;  ///< The number of groups in the task's result.
  std::vector<Loop> loops{};
  GroupList groups{};  ///< For each row of each loop, its group's place in the task's result.

  template <class A>
  void serialize(A& a) {
    a(reduction, axis, group_count, loops, groups);
  }
};

/// Describes a task that merges blocks of states.
struct GroupMerge {
  Reduction reduction{};
  std::int64_t states_per_group = 0;
  GroupList groups{};                     ///< The groups of the result. Any others are left out.
  std::vector<GroupList> input_groups{};  ///< The groups of each input.

  template <class A>
  void serialize(A& a) {
    a(reduction, states_per_group, groups, input_groups);
  }
};

Block reduce_groups_of(const GroupSpec& spec, const std::vector<Block>& blocks);
Block merge_groups(const GroupMerge& merge, const std::vector<Block>& states);
/// Merges states into a chunk whose `axis` has the groups. Each group has a divisor in place of the finalizer's.
Block finalize_groups(const GroupMerge& merge, const Finalizer& finalizer, std::int64_t axis,
                      const std::vector<double>& divisors, const std::vector<Block>& states);

}  // namespace weft::detail::arrays
