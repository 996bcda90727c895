#include "scheduler/core/shared_state/primitive.hpp"

namespace weft::detail::scheduler {

void ItemStore::keep(const Item& item) {
  bytes_ += bytes_of(item);
  for (const TaskId id : item.futures) {
    if (Task* task = graph_.find(id)) graph_.retain(*task);
  }
}

void ItemStore::drop(const Item& item) {
  bytes_ -= bytes_of(item);
  for (const TaskId id : item.futures) {
    if (Task* task = graph_.find(id)) graph_.release(*task);
  }
}

}  // namespace weft::detail::scheduler
