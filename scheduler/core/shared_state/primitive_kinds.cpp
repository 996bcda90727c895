#include "scheduler/core/shared_state/primitive_kinds.hpp"

#include <fmt/core.h>

#include <deque>

#include "common/base/text.hpp"
#include "common/base/units.hpp"

namespace weft::detail::scheduler {
namespace {

using Operation = PrimitiveOperation;

// A lock is a semaphore with a count of one.
class Semaphore final : public Primitive {
 public:
  Semaphore(PrimitiveKind own_kind, std::string own_name, std::uint64_t& last_token)
      : Primitive{own_kind, std::move(own_name)}, last_token_{last_token} {}

  std::string configure(std::uint64_t limit) override {
    if (kind == PrimitiveKind::lock) return {};
    if (open_requests == 0) count_ = limit;
    return limit == count_ ? "" : fmt::format("is in use with a count of {}, not {}", count_, limit);
  }

  [[nodiscard]] bool is_possible(const OpenRequest&) const override { return held_ < count_; }

  Item carry_out(OpenRequest& request) override {
    ++held_;
    holders_.push_back(request);
    return number_item(++last_token_);
  }

  [[nodiscard]] bool stays_open(const OpenRequest&) const override { return true; }

  void close(OpenRequest& request, bool) override {
    --held_;
    holders_.erase(request);
  }

  [[nodiscard]] bool is_blank() const override { return true; }
  [[nodiscard]] std::string describe_wait(Operation) const override { return {}; }

  [[nodiscard]] std::vector<const OpenRequest*> holders() const override {
    std::vector<const OpenRequest*> all;
    for (const OpenRequest& holder : holders_) all.push_back(&holder);
    return all;
  }

 private:
  std::uint64_t& last_token_;
  std::uint64_t count_ = 1;
  std::uint64_t held_ = 0;
  List<OpenRequest> holders_;
};

// An event is a variable whose value is empty.
class Variable final : public Primitive {
 public:
  Variable(PrimitiveKind own_kind, std::string own_name, ItemStore& store)
      : Primitive{own_kind, std::move(own_name)}, store_{store} {}

  [[nodiscard]] bool is_possible(const OpenRequest& request) const override {
    return item_ || request.operation == Operation::put || request.operation == Operation::clear;
  }

  Item carry_out(OpenRequest& request) override {
    if (request.operation == Operation::get) return *item_;
    if (request.operation != Operation::exchange) {
      replace(request);
      return Item{};
    }
    Item before = *item_;
    if (digest_of_value(before.value, before.futures) == request.expected) replace(request);
    return before;
  }

  [[nodiscard]] std::uint64_t replaced_bytes() const override { return item_ ? item_->value.size() : 0; }
  [[nodiscard]] bool is_blank() const override { return !item_; }
  [[nodiscard]] std::string describe_wait(Operation) const override { return " to be set"; }
  [[nodiscard]] std::vector<const Item*> items() const override {
    return item_ ? std::vector{&*item_} : std::vector<const Item*>{};
  }

 private:
  void replace(OpenRequest& request) {
    if (item_) store_.drop(*item_);
    item_ = std::exchange(request.item, std::nullopt);
  }

  ItemStore& store_;
  std::optional<Item> item_;
};

class Queue final : public Primitive {
 public:
  Queue(std::string own_name, ItemStore& store) : Primitive{PrimitiveKind::queue, std::move(own_name)}, store_{store} {}

  std::string configure(std::uint64_t limit) override {
    if (capacity_ == 0) capacity_ = limit;
    return limit == 0 || limit == capacity_ ? "" : fmt::format("has a capacity of {}, not {}", capacity_, limit);
  }

  [[nodiscard]] bool is_possible(const OpenRequest& request) const override {
    if (request.operation != Operation::put) return request.operation == Operation::size || !items_.empty();
    return items_.size() < (capacity_ != 0 ? capacity_ : default_queue_capacity) && bytes_ < max_queue_bytes;
  }

  Item carry_out(OpenRequest& request) override {
    if (request.operation == Operation::size) return number_item(items_.size());
    if (request.operation == Operation::put) {
      bytes_ += ItemStore::bytes_of(items_.emplace_back(std::move(*request.item)));
      request.item.reset();
      return Item{};
    }
    Item first = std::move(items_.front());
    items_.pop_front();
    bytes_ -= ItemStore::bytes_of(first);
    store_.drop(first);
    return first;
  }

  [[nodiscard]] bool stays_open(const OpenRequest& request) const override {
    return request.operation == Operation::get;
  }

  void close(OpenRequest& request, bool undone) override {
    if (!undone) return;
    const Item& item = items_.emplace_front(Item{request.task->payload, request.task->contained_futures()});
    store_.keep(item);
    bytes_ += ItemStore::bytes_of(item);
  }

  [[nodiscard]] bool is_blank() const override { return items_.empty() && capacity_ == 0; }

  [[nodiscard]] std::string describe_wait(Operation operation) const override {
    if (operation == Operation::get) return ", which is empty";
    return fmt::format(", which is full with {} ({})", counted(items_.size(), "item"), format_bytes(bytes_));
  }

  [[nodiscard]] std::vector<const Item*> items() const override {
    std::vector<const Item*> all;
    all.reserve(items_.size());
    for (const Item& item : items_) all.push_back(&item);
    return all;
  }

 private:
  ItemStore& store_;
  std::deque<Item> items_;
  std::uint64_t bytes_ = 0;
  std::uint64_t capacity_ = 0;  // Zero until a request has stated one.
};

}  // namespace

std::unique_ptr<Primitive> make_primitive(PrimitiveKind kind, std::string name, ItemStore& store,
                                          std::uint64_t& last_token) {
  if (kind == PrimitiveKind::queue) return std::make_unique<Queue>(std::move(name), store);
  if (kind == PrimitiveKind::lock || kind == PrimitiveKind::semaphore)
    return std::make_unique<Semaphore>(kind, std::move(name), last_token);
  return std::make_unique<Variable>(kind, std::move(name), store);
}

}  // namespace weft::detail::scheduler
