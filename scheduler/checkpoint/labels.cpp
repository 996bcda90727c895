#include "scheduler/checkpoint/labels.hpp"

#include <algorithm>
#include <vector>

#include "common/base/hash.hpp"

namespace weft::detail::checkpoint {
namespace {

using Link = LabelNotes::Link;

// The keys in `pending`, and all that links lead to from them, in one direction.
absl::flat_hash_set<Key> reachable(std::vector<Key> pending, std::vector<Link>& links, Key Link::*from, Key Link::*to) {
  std::ranges::sort(links, {}, from);
  absl::flat_hash_set<Key> reached;
  while (!pending.empty()) {
    const Key key = pending.back();
    pending.pop_back();
    if (!reached.insert(key).second) continue;
    for (const Link& link : std::ranges::equal_range(links, key, {}, from)) pending.push_back(link.*to);
  }
  return reached;
}

}  // namespace

LabelNotes KnownNotes::add(LabelNotes notes) {
  std::erase_if(notes.labels, [this](const LabelNotes::Label& label) {
    return !hashes_.insert(hash_bytes(label.text, label.call.low)).second;
  });
  std::erase_if(notes.links, [this](const Link& link) {
    return !hashes_.insert(hash_pair(link.parent.low, link.child.low)).second;
  });
  return notes;
}

absl::flat_hash_set<Key> calls_to_forget(LabelNotes notes, const std::set<std::string>& labels) {
  std::vector<Key> labelled;
  for (const LabelNotes::Label& label : notes.labels) {
    if (labels.contains(label.text)) labelled.push_back(label.call);
  }
  absl::flat_hash_set<Key> calls = reachable(labelled, notes.links, &Link::parent, &Link::child);
  calls.merge(reachable(labelled, notes.links, &Link::child, &Link::parent));
  return calls;
}

}  // namespace weft::detail::checkpoint
