#include "cli/run/line_checkpoint.hpp"

#include "common/base/hash.hpp"
#include "common/base/log.hpp"

namespace weft::detail::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view source_name = "weft run";
constexpr Duration min_save_interval = 50ms;
constexpr Duration retry_interval = 5s;

}  // namespace

LineCheckpoint::LineCheckpoint(const std::string& path)
    : database_{checkpoint::Paths{path}}, last_row_{database_.tables().last_row()} {
  database_.tables().scan([&](const checkpoint::Record& record) { index_.add(record.key, record.row); });
  for (const auto& [id, source] : database_.tables().sources()) {
    source_ = source.name == source_name ? id : id + 1;
    if (source_ == id) break;
  }
}

checkpoint::Key LineCheckpoint::key_for_next(const std::string& text) {
  const std::uint64_t high = hash_bytes(text, hash_bytes(source_name));
  const std::uint32_t earlier = times_seen_[high]++;
  return {hash_pair(high, earlier), hash_bytes(text, earlier)};
}

std::optional<std::string> LineCheckpoint::find(const checkpoint::Key& key) {
  for (const checkpoint::Row row : index_.find(key)) {
    const std::optional<checkpoint::Record> record = database_.tables().find(row, checkpoint::min_file_value_bytes);
    if (record && record->key == key && record->matches(record->value)) return std::string{record->value.head.view()};
  }
  return std::nullopt;
}

void LineCheckpoint::add(const checkpoint::Key& key, const std::string& output_stem) {
  unsaved_.push_back(
      {.row = ++last_row_, .source = source_, .key = key, .size = output_stem.size(), .value = {Bytes{output_stem}}});
  unsaved_.back().compute_checksum();
}

void LineCheckpoint::save_if_due() {
  if (unsaved_.empty() || Clock::now() < next_save_) return;
  try {
    save();
    last_save_failed_ = false;
  } catch (const checkpoint::StorageError& error) {
    if (!std::exchange(last_save_failed_, true))
      log::warning("{} The commands go on, and saving is tried again.", error.what());
  }
  next_save_ = Clock::now() + (last_save_failed_ ? retry_interval : min_save_interval);
}

void LineCheckpoint::save() {
  if (unsaved_.empty()) return;
  database_.commit(unsaved_, {}, {{source_, {FunctionId{hash_bytes(source_name)}, std::string{source_name}}}});
  unsaved_.clear();
}

}  // namespace weft::detail::cli
