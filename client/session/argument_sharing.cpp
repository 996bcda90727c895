#include "client/session/argument_sharing.hpp"

#include <algorithm>
#include <string>

#include "client/values/shared_blocks.hpp"
#include "common/base/hash.hpp"

namespace weft::detail::client {
namespace {

constexpr std::size_t max_seen = 1024;
// Besides the parts of the latest call, at most this many are remembered. Past the first few, their bytes count too.
constexpr std::size_t max_idle_parts = 1024;
constexpr std::size_t min_idle_parts = 4;
constexpr std::uint64_t max_idle_bytes = std::uint64_t{512} << 20;
constexpr Duration max_idle_timeout = std::chrono::minutes{10};
// Finding a part takes a search, so a call that has very many blocks shares only the first of them.
constexpr std::size_t max_parts_per_call = 256;

Bytes join_head(std::string_view kept, std::span<const std::uint64_t> offsets, std::span<const Bytes> parts) {
  std::size_t size = kept.size();
  for (const Bytes& part : parts) size += part.size();
  Bytes head = Bytes::uninitialized(size);
  std::size_t filled = 0;
  const auto append = [&](std::string_view bytes) { filled += bytes.copy(head.data() + filled, bytes.size()); };
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::size_t gap = offsets[i] - filled;
    Reader::expect(offsets[i] >= filled && gap <= kept.size());
    append(kept.substr(0, gap));
    kept.remove_prefix(gap);
    append(parts[i].view());
  }
  append(kept);
  return head;
}

}  // namespace

// Destroying the future takes the session's lock, so a part is never destroyed under `mutex_`.
struct ArgumentSharing::Part {
  Part(Bytes block, const Scatter& scatter)
      : bytes{std::move(block)}, prefix{bytes.view()}, hash{prefix.followed_by({}).low}, future{scatter(bytes, hash)} {
    SharedBlocks::instance().add(bytes);
  }
  Part(const Part&) = delete;
  Part& operator=(const Part&) = delete;
  ~Part() { SharedBlocks::instance().remove(bytes); }

  void note_use(Time previous) {
    last_used = Clock::now();
    idle_timeout = std::clamp<Duration>(4 * (last_used - previous), idle_timeout, max_idle_timeout);
  }

  const Bytes bytes;
  const PrefixDigest prefix;
  const std::uint64_t hash;
  const Handle future;
  Time last_used = Clock::now();
  Duration idle_timeout = min_idle_timeout;
  bool was_seen_before = false;  // If not, it is the common argument of a single map, which may never come again.
};

ArgumentSharing::Split ArgumentSharing::split(Writer& arguments, TaskPolicyPtr policy, bool wants_hash,
                                              const Scatter& scatter) {
  Value whole = arguments.finish();
  Split split{{std::move(whole.head)}};
  SharedParts parts;
  split_head(arguments, wants_hash, scatter, split, parts);
  for (std::uint32_t i = 0; i < whole.blocks.size(); ++i) {
    Bytes& block = whole.blocks[i];
    const bool may_share = block.size() >= Value::block_threshold && i < max_parts_per_call;
    if (const PartPtr part = may_share ? share(block, i < arguments.common_blocks, scatter) : nullptr) {
      split.inputs.push_back(part->future);
      split.hash = hash_pair(split.hash, part->hash);
      parts.block_indexes.push_back(i);
    } else {
      if (wants_hash) split.hash = hash_pair(split.hash, digest_of(block.view()).low);
      split.arguments.blocks.push_back(std::move(block));
    }
  }
  if (!parts.empty()) evict(parts.size());
  split.policy = parts.empty() ? std::move(policy) : with_parts(policy, std::move(parts));
  return split;
}

// The whole head is the writer's `common_head`, followed by the head that `split` has now.
void ArgumentSharing::split_head(const Writer& arguments, bool wants_hash, const Scatter& scatter, Split& split,
                                 SharedParts& parts) {
  const Bytes own = split.arguments.head;
  const PartPtr common = arguments.common_head.size() != 0 ? share(arguments.common_head, true, scatter) : nullptr;
  if (common) {
    split.inputs.push_back(common->future);
    parts.head_offsets.push_back(0);
  }
  std::string kept;
  std::size_t end = 0;  // Of the last range that was taken out.
  for (const auto [offset, size] : arguments.long_arguments) {
    const PartPtr part = share_range(own.view().substr(offset, size), scatter);
    if (!part) continue;
    split.inputs.push_back(part->future);
    parts.head_offsets.push_back(arguments.common_head.size() + offset);
    kept += own.view().substr(end, offset - end);
    end = offset + size;
  }
  if (end != 0) split.arguments.head = Bytes{kept += own.view().substr(end)};

  if (!wants_hash && parts.empty()) return;
  const Digest digest = common ? common->prefix.followed_by(own.view()) : digest_of(own.view());
  split.hash = digest.low;
  if (!parts.empty()) parts.head_digest = digest;
}

ArgumentSharing::PartPtr ArgumentSharing::share_range(std::string_view bytes, const Scatter& scatter) {
  if (PartPtr part = find_equal(bytes)) return part;
  const std::optional<Time> last_seen = note_sighting(bytes);
  return last_seen ? add(Bytes{bytes}, last_seen, scatter) : nullptr;
}

// Returns null if the block is to stay in the arguments.
ArgumentSharing::PartPtr ArgumentSharing::share(const Bytes& block, bool is_common, const Scatter& scatter) {
  if (PartPtr part = find(block)) return part;
  // A block that was moved into the arguments has not been compared with the others yet.
  if (PartPtr part = find_equal(block.view())) return part;
  const std::optional<Time> last_seen = note_sighting(block.view());
  return is_common || last_seen ? add(block, last_seen, scatter) : nullptr;
}

ArgumentSharing::PartPtr ArgumentSharing::find_equal(std::string_view bytes) {
  const std::optional<Bytes> equal = SharedBlocks::instance().find(bytes);
  return equal ? find(*equal) : nullptr;
}

ArgumentSharing::PartPtr ArgumentSharing::add(const Bytes& block, std::optional<Time> last_seen,
                                              const Scatter& scatter) {
  auto part = std::make_shared<Part>(block, scatter);
  part->was_seen_before = last_seen.has_value();
  if (last_seen) part->note_use(*last_seen);
  const std::lock_guard lock{mutex_};
  parts_.push_front(part);
  return part;
}

ArgumentSharing::PartPtr ArgumentSharing::find(const Bytes& block) {
  const std::lock_guard lock{mutex_};
  const auto found = std::ranges::find_if(parts_, [&](const PartPtr& part) {
    return part->bytes.data() == block.data() && part->bytes.size() == block.size() && !part->future.get()->failed();
  });
  if (found == parts_.end()) return nullptr;
  std::rotate(parts_.begin(), found, std::next(found));
  parts_.front()->note_use(parts_.front()->last_used);
  return parts_.front();
}

// Returns when such bytes were last seen. A wrong answer only scatters a block that one task reads.
std::optional<Time> ArgumentSharing::note_sighting(std::string_view bytes) {
  const std::uint64_t fingerprint = SharedBlocks::fingerprint(bytes);
  const std::lock_guard lock{mutex_};
  const auto earlier = std::ranges::find(seen_, fingerprint, &Sighting::fingerprint);
  if (earlier != seen_.end()) return std::exchange(earlier->time, Clock::now());
  seen_.push_front({fingerprint, Clock::now()});
  if (seen_.size() > max_seen) seen_.pop_back();
  return std::nullopt;
}

TaskPolicyPtr ArgumentSharing::with_parts(const TaskPolicyPtr& policy, SharedParts parts) {
  const std::lock_guard lock{mutex_};
  if (!made_policy_ || given_policy_ != policy || made_policy_->shared_parts != parts) {
    given_policy_ = policy;
    made_policy_ = with_shared_parts(policy, std::move(parts));
  }
  return made_policy_;
}

void ArgumentSharing::evict(std::size_t in_use) {
  std::vector<PartPtr> evicted;
  const std::lock_guard lock{mutex_};
  std::uint64_t bytes = 0;
  for (std::size_t i = in_use; i < parts_.size(); ++i) {
    bytes += parts_[i]->bytes.size();
    const bool is_kept = i < in_use + min_idle_parts ||
                         (parts_[i]->was_seen_before && i < in_use + max_idle_parts && bytes <= max_idle_bytes);
    if (!is_kept) evicted.push_back(std::move(parts_[i]));
  }
  if (!evicted.empty()) std::erase(parts_, nullptr);
}

Time ArgumentSharing::expire(Time now) {
  std::vector<PartPtr> expired;
  const std::lock_guard lock{mutex_};
  Time next = never;
  for (PartPtr& part : parts_) {
    if (const Time end = part->last_used + part->idle_timeout; end > now)
      next = std::min(next, end);
    else
      expired.push_back(std::move(part));
  }
  std::erase(parts_, nullptr);
  return next;
}

Value join_shared_parts(Value arguments, const SharedParts& places, std::span<const Bytes> parts) {
  if (const std::span<const Bytes> of_head = parts.first(places.head_offsets.size()); !of_head.empty())
    arguments.head = join_head(arguments.head.view(), places.head_offsets, of_head);
  auto part = parts.last(places.block_indexes.size()).begin();
  for (const std::uint32_t index : places.block_indexes) {
    Reader::expect(index <= arguments.blocks.size());
    arguments.blocks.insert(arguments.blocks.begin() + index, *part++);
  }
  return arguments;
}

}  // namespace weft::detail::client
