#include "common/protocol/messages.hpp"

#include <tuple>

namespace weft::detail {
namespace {

template <class R>
auto report_lists(R& r) {
  return std::tie(r.functions, r.setups, r.submits, r.holds, r.detached, r.started, r.built_actors, r.forwarding,
                  r.unresponsive, r.cancels, r.collectives, r.member_failures, r.results, r.saved_actors, r.retries,
                  r.returns, r.new_replicas, r.misses, r.uploads, r.waits, r.needs, r.releases, r.task_counts);
}

template <class O>
auto order_lists(O& o) {
  return std::tie(o.drops, o.collectives, o.crash_records, o.assigns, o.pushes, o.children, o.replicate, o.results,
                  o.stops, o.interrupts, o.withdrawals, o.actors_to_save, o.actors_to_destroy, o.needs, o.uploads,
                  o.warnings);
}

constexpr auto all_empty = [](const auto&... lists) { return (lists.empty() && ...); };
constexpr auto clear_all = [](auto&... lists) { (lists.clear(), ...); };

}  // namespace

bool Report::empty() const { return !load && !recall_answered && std::apply(all_empty, report_lists(*this)); }

void Report::clear() {
  std::apply(clear_all, report_lists(*this));
  load.reset();
  recall_answered = false;
}

bool Orders::empty() const {
  return recall == 0 && small_limit == 0 && !drain && !all_workers_full && !recall_gpu_tasks && !checkpointing &&
         !handed_over && backpressure == Backpressure::unchanged && std::apply(all_empty, order_lists(*this));
}

void Orders::clear() {
  std::apply(clear_all, order_lists(*this));
  recall = small_limit = 0;
  recall_nested_only = drain = all_workers_full = recall_gpu_tasks = checkpointing = handed_over = false;
  backpressure = Backpressure::unchanged;
}

}  // namespace weft::detail
