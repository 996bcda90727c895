#include "cli/run/finished_lines.hpp"

#include "common/base/hash.hpp"
#include "common/base/log.hpp"

namespace weft::detail::command {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view source_name = "weft run";
constexpr Duration min_rest = 50ms;
constexpr Duration rest_after_trouble = 5s;

}  // namespace

FinishedLines::FinishedLines(const std::string& path)
    : vault_{checkpoint::Paths{path}}, last_row_{vault_.tables().last_row()} {
  vault_.tables().scan([&](const checkpoint::Record& record) { index_.add(record.key, record.row); });
  for (const auto& [id, source] : vault_.tables().sources()) {
    source_ = source.name == source_name ? id : id + 1;
    if (source_ == id) break;
  }
}

Key FinishedLines::key_for_next(const std::string& text) {
  const std::uint64_t high = hash_bytes(text, hash_bytes(source_name));
  const std::uint32_t earlier = times_seen_[high]++;
  return {hash_pair(high, earlier), hash_bytes(text, earlier)};
}

std::optional<std::string> FinishedLines::find(const Key& key) {
  for (const checkpoint::Row row : index_.find(key)) {
    const std::optional<checkpoint::Record> record = vault_.tables().find(row, checkpoint::smallest_file);
    if (record && record->key == key && record->matches(record->value)) return std::string{record->value.head.view()};
  }
  return std::nullopt;
}

void FinishedLines::add(const Key& key, const std::string& note) {
  unsaved_.push_back({.row = ++last_row_, .source = source_, .key = key, .size = note.size(), .value = {Bytes{note}}});
  unsaved_.back().seal();
}

void FinishedLines::save_if_due() {
  if (unsaved_.empty() || Clock::now() < next_save_) return;
  try {
    save();
    in_trouble_ = false;
  } catch (const checkpoint::Trouble& trouble) {
    if (!std::exchange(in_trouble_, true))
      log::warning("{} The commands go on, and saving is tried again.", trouble.what());
  }
  next_save_ = Clock::now() + (in_trouble_ ? rest_after_trouble : min_rest);
}

void FinishedLines::save() {
  if (unsaved_.empty()) return;
  vault_.commit(unsaved_, {}, {{source_, {FunctionId{hash_bytes(source_name)}, std::string{source_name}}}});
  unsaved_.clear();
}

}  // namespace weft::detail::command
