#pragma once

#include <cstddef>

namespace weft::detail {

/// Inherit one of these for each kind of list that an object can be in. `Tag` tells them apart.
template <class Tag = void>
struct Link {
  Link* next = nullptr;
  Link* previous = nullptr;
};

/// An intrusive circular list. It does not own its items, never allocates, removes in constant time, and is one pointer
/// wide.
template <class T, class Tag = void>
class List {
 public:
  class Iterator {
   public:
    Iterator(const List* list, T* item) : list_{list}, item_{item} {}
    T& operator*() const { return *item_; }
    void operator++() { item_ = list_->after(*item_); }
    bool operator==(const Iterator&) const = default;

   private:
    const List* list_;
    T* item_;
  };

  /// Whether the item is in any list with this tag.
  [[nodiscard]] static bool linked(const T& item) { return static_cast<const Node&>(item).next != nullptr; }

  [[nodiscard]] bool empty() const { return head_ == nullptr; }
  [[nodiscard]] T* front() const { return static_cast<T*>(head_); }
  [[nodiscard]] T* back() const { return empty() ? nullptr : static_cast<T*>(head_->previous); }
  [[nodiscard]] T* after(const Link<Tag>& item) const {
    return item.next == head_ ? nullptr : static_cast<T*>(item.next);
  }
  [[nodiscard]] T* before(const Link<Tag>& item) const {
    return &item == head_ ? nullptr : static_cast<T*>(item.previous);
  }
  [[nodiscard]] Iterator begin() const { return {this, front()}; }
  [[nodiscard]] Iterator end() const { return {this, nullptr}; }

  void push_back(Link<Tag>& item) {
    if (empty()) {
      head_ = item.next = item.previous = &item;
      return;
    }
    item.next = head_;
    item.previous = head_->previous;
    head_->previous = head_->previous->next = &item;
  }

  /// `position` must be in this list.
  void insert_before(Link<Tag>& position, Link<Tag>& item) {
    item.next = &position;
    item.previous = position.previous;
    position.previous = position.previous->next = &item;
    if (head_ == &position) head_ = &item;
  }

  void erase(Link<Tag>& item) {
    if (head_ == &item) head_ = item.next == &item ? nullptr : item.next;
    item.previous->next = item.next;
    item.next->previous = item.previous;
    item.next = item.previous = nullptr;
  }

  /// Removes and returns the first item. Null if the list is empty.
  T* pop_front() {
    T* first = front();
    if (first != nullptr) erase(*first);
    return first;
  }

  /// Returns the first item, or null, and moves it to the back.
  T* rotate() {
    T* first = front();
    if (first != nullptr) head_ = head_->next;
    return first;
  }

 private:
  using Node = Link<Tag>;
  Node* head_ = nullptr;
};

}  // namespace weft::detail
