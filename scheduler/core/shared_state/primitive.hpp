#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/time.hpp"
#include "common/containers/list.hpp"
#include "common/protocol/primitive_request.hpp"
#include "scheduler/core/graph/task_graph.hpp"

namespace weft::detail::scheduler {

class Primitive;

/// An item of a queue, or the value of a variable.
struct Item {
  Value value{};
  TaskIds futures{};
};

/// Keeps the tasks of the futures inside stored items alive, and counts the memory of the items.
class ItemStore {
 public:
  explicit ItemStore(TaskGraph& graph) : graph_{graph} {}

  /// What an item counts for against the limits.
  [[nodiscard]] static std::uint64_t bytes_of(const Item& item) {
    return sizeof item + item.value.size() + item.futures.size() * sizeof(TaskId);
  }
  /// A future whose task the scheduler has forgotten is passed over both times, since ids are never reused.
  void keep(const Item& item);
  void drop(const Item& item);
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

 private:
  TaskGraph& graph_;
  std::uint64_t bytes_ = 0;
};

/// A request that waits for its primitive, or whose answer is a hold or an item and can still be undone. Its link is
/// for the line in which it waits or, once it has a hold, for the holders.
struct OpenRequest : Link<> {
  enum class State : std::uint8_t { waiting, answered };

  Task* task = nullptr;
  Primitive* primitive = nullptr;
  PrimitiveOperation operation{};
  TaskId owner{};  ///< The task that has asked. None for a thread outside tasks.
  Time since{};
  Digest expected{};
  std::optional<Item> item{};  ///< What is to be stored. The ItemStore keeps it.
  State state = State::waiting;
};

/// The state of one lock, semaphore, event, queue or variable. PrimitiveTable owns it, and has requests wait in
/// `lines`.
class Primitive {
 public:
  Primitive(PrimitiveKind own_kind, std::string own_name) : kind{own_kind}, name{std::move(own_name)} {}
  Primitive(const Primitive&) = delete;
  Primitive& operator=(const Primitive&) = delete;
  virtual ~Primitive() = default;

  /// Takes the count or capacity that a request states. Returns why that contradicts an earlier one, or nothing.
  [[nodiscard]] virtual std::string configure(std::uint64_t /*limit*/) { return {}; }
  [[nodiscard]] virtual bool is_possible(const OpenRequest& request) const = 0;
  /// Carries out a request that is possible and in no line, and returns its answer.
  [[nodiscard]] virtual Item carry_out(OpenRequest& request) = 0;
  /// The bytes that storing a value would free.
  [[nodiscard]] virtual std::uint64_t replaced_bytes() const { return 0; }
  /// Whether the request stays open once it has been answered, until `close` is called for it.
  [[nodiscard]] virtual bool stays_open(const OpenRequest&) const { return false; }
  /// With `undone`, the request's caller has never seen its answer, which is still the value of its task.
  virtual void close(OpenRequest& /*request*/, bool /*undone*/) {}
  /// Whether it is as a new one would be, apart from its requests.
  [[nodiscard]] virtual bool is_blank() const = 0;
  /// Why a request waits, to follow the primitive's name.
  [[nodiscard]] virtual std::string describe_wait(PrimitiveOperation operation) const = 0;
  /// The requests that have a hold.
  [[nodiscard]] virtual std::vector<const OpenRequest*> holders() const { return {}; }
  /// The items that it keeps in the ItemStore.
  [[nodiscard]] virtual std::vector<const Item*> items() const { return {}; }

  /// Those that put wait apart from those that take, since each may be what the other waits for.
  [[nodiscard]] List<OpenRequest>& line_for(PrimitiveOperation operation) {
    return lines[operation == PrimitiveOperation::put ? 1 : 0];
  }
  [[nodiscard]] std::string description() const { return describe_primitive(kind, name); }

  const PrimitiveKind kind;
  const std::string name;
  std::string type;  ///< Of the items, as the first request has named it.
  std::array<List<OpenRequest>, 2> lines;
  std::size_t open_requests = 0;
  bool is_due = false;  ///< Something has changed, so a waiting request may be possible now.
};

/// An answer that is a number.
[[nodiscard]] inline Item number_item(std::uint64_t value) { return {{Bytes{&value, sizeof value}}}; }

}  // namespace weft::detail::scheduler
