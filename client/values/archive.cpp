#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <map>

#include <weft/detail/archive.hpp>
#include <weft/error.hpp>

#include "client/values/shared_blocks.hpp"
#include "common/memory/mapping.hpp"

namespace weft::detail {

class SharedObjects {
 public:
  /// Numbering continues after the objects of `earlier`, if that is given.
  explicit SharedObjects(const SharedObjects* earlier = nullptr) : earlier_{earlier} {}

  [[nodiscard]] const std::size_t* number_of(const SharedObject& object) const {
    if (const auto found = entries_.find({object.object.get(), object.type}); found != entries_.end())
      return &found->second.number;
    return earlier_ != nullptr ? earlier_->number_of(object) : nullptr;
  }
  void add(SharedObject object) {
    const Key key{object.object.get(), object.type};
    entries_.emplace(key, Entry{size(), std::move(object.object)});
  }

 private:
  using Key = std::pair<const void*, const void*>;
  struct Entry {
    std::size_t number;
    std::shared_ptr<const void> object;  // Kept alive, or another object could take a temporary's address.
  };

  [[nodiscard]] std::size_t size() const { return entries_.size() + (earlier_ != nullptr ? earlier_->size() : 0); }

  const SharedObjects* earlier_;
  std::map<Key, Entry> entries_;
};

void destroy(SharedObjects* objects) noexcept { delete objects; }

void refuse(const char* message) { throw Error{message}; }

std::size_t stack_left() {
  thread_local const std::uintptr_t bottom = [] {
    pthread_attr_t attributes;
    void* start = nullptr;
    std::size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
      pthread_attr_getstack(&attributes, &start, &size);
      pthread_attr_destroy(&attributes);
    }
    return reinterpret_cast<std::uintptr_t>(start);
  }();
  return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) - bottom;
}

void prefer_huge_pages(void* start, std::size_t size) {
  if (size < 2 * huge_page) return;
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(start) % huge_page;
  ::madvise(static_cast<char*>(start) + lead, (size - lead) / huge_page * huge_page, MADV_HUGEPAGE);
}

void Writer::grow(std::size_t more) {
  const std::size_t used = position();
  Bytes larger = Bytes::uninitialized(std::max(2 * static_cast<std::size_t>(end_ - begin_), used + more));
  std::memcpy(larger.data(), begin_, used);
  large_ = std::move(larger);
  begin_ = large_.data();
  next_ = begin_ + used;
  end_ = begin_ + large_.size();
}

void Writer::add_copy(const void* source, std::size_t size) {
  std::optional<Bytes> same;
  if (!is_result) same = client::SharedBlocks::instance().find({static_cast<const char*>(source), size});
  blocks_.push_back(same ? std::move(*same) : Bytes{source, size});
}

void Writer::note_long_argument(std::size_t start) {
  long_arguments.push_back({start, position() - start});
  restart_tail();
}

Value Writer::finish_large() {
  // The buffer is kept if it is all but full, or so long that its untouched end costs no memory.
  const bool is_full = large_.size() - position() <= position() / 16;
  if (!is_full && position() < (std::size_t{2} << 20)) return {Bytes{begin_, position()}, std::move(blocks_)};
  large_.shrink(position());
  return {std::move(large_), std::move(blocks_)};
}

bool Writer::refer_to(SharedObject object) {
  if (!shared_objects_) shared_objects_.reset(new SharedObjects);
  if (const std::size_t* number = shared_objects_->number_of(object)) {
    count(*number + 2);
    return false;
  }
  shared_objects_->add(std::move(object));
  count(1);
  return true;
}

void Writer::continue_from(Writer& other) {
  if (other.shared_objects_) shared_objects_.reset(new SharedObjects{other.shared_objects_.get()});
  // Sharing a shorter head would cost more than copying it.
  constexpr std::size_t min_common_head = std::size_t{8} << 10;
  if (other.position() < min_common_head) {
    raw(other.begin_, other.position());
    tail = other.tail;
  } else {
    if (other.common_head.size() == 0) other.common_head = Bytes{other.begin_, other.position()};
    common_head = other.common_head;
    restart_tail();
  }
  common_blocks = other.blocks_.size();
  blocks_ = other.blocks_;
  futures = other.futures;
  inputs = other.inputs;
}

}  // namespace weft::detail
