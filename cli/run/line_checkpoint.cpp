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

checkpoint::Key LineKeys::next(const Line& line) {
  if (std::exchange(wait_line_, line.wait_line) != line.wait_line && !times_seen_.empty()) {
    earlier_stages_ = hash_pair(earlier_stages_, std::exchange(this_stage_, 0));
    times_seen_.clear();
  }
  const std::uint64_t high = hash_bytes(line.text, hash_bytes(source_name) + earlier_stages_);
  const std::uint32_t earlier = times_seen_[high]++;
  const checkpoint::Key key{hash_pair(high, earlier), hash_bytes(line.text, earlier + earlier_stages_)};
  this_stage_ += key.high;
  return key;
}

LineCheckpoint::LineCheckpoint(const std::string& path, Access access) {
  const checkpoint::Paths paths{path};
  if (access == Access::write)
    tables_ = &database_.emplace(paths).tables();
  else if (checkpoint::check_header(paths.file))
    tables_ = &read_only_tables_.emplace(paths.file, checkpoint::Tables::Access::peek);
  else
    return;
  last_row_ = tables_->last_row();
  tables_->scan([&](const checkpoint::Record& record) { index_.add(record.key, record.row); });
  for (const auto& [id, source] : tables_->sources()) {
    source_ = source.name == source_name ? id : id + 1;
    if (source_ == id) break;
  }
}

LineCheckpoint::Entry LineCheckpoint::look_up(const Line& line) {
  Entry entry{keys_.next(line)};
  if (first_stage_to_run_.value_or(line.wait_line) != line.wait_line) return entry;
  entry.earlier_output = find(entry.key);
  if (!entry.earlier_output) first_stage_to_run_ = line.wait_line;
  return entry;
}

std::optional<std::string> LineCheckpoint::find(const checkpoint::Key& key) {
  for (const checkpoint::Row row : index_.find(key)) {
    const std::optional<checkpoint::Record> record = tables_->find(row, checkpoint::min_file_value_bytes);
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

void LineCheckpoint::save_promptly() {
  if (!last_save_failed_) next_save_ = {};
  save_if_due();
}

void LineCheckpoint::save() {
  if (unsaved_.empty()) return;
  database_.value().commit(unsaved_, {}, {{source_, {FunctionId{hash_bytes(source_name)}, std::string{source_name}}}});
  unsaved_.clear();
}

}  // namespace weft::detail::cli
