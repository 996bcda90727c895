// Implements Model: saving, loading and predicting.

#include <unistd.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <limits>
#include <mutex>
#include <random>

#include <weft/xgboost.hpp>

#include "common/base/never_destroyed.hpp"
#include "xgboost/c_api.hpp"

namespace weft::xgboost {
namespace {

using array::Block;
using detail::boosting::booster_from;
using detail::boosting::bytes_of;
using detail::boosting::check;
using detail::boosting::dense_matrix;
using detail::boosting::Handle;
namespace fs = std::filesystem;

// Returns the predictions as a block of rows by outputs.
Block predictions(const Handle& booster, const Block& features) {
  const Handle matrix = dense_matrix(features, 1);
  const bst_ulong* shape = nullptr;
  bst_ulong axes = 0;
  const float* values = nullptr;
  check(XGBoosterPredictFromDMatrix(
      booster.get(), matrix.get(),
      R"({"type":0,"training":false,"iteration_begin":0,"iteration_end":0,"strict_shape":true})", &shape, &axes,
      &values));
  Block result{array::DType::float32, {shape[0], axes > 1 ? shape[1] : 1}};
  std::copy_n(values, result.size(), result.data<float>());
  return result;
}

/// A worker's idle boosters for the model that it used last. Loading a large model takes longer than predicting a
/// chunk.
class BoosterCache {
 public:
  [[nodiscard]] Handle acquire(std::uint64_t id, const Buffer<char>& bytes) {
    {
      const std::lock_guard lock{mutex_};
      if (id == id_ && !idle_.empty()) {
        Handle booster = std::move(idle_.back());
        idle_.pop_back();
        return booster;
      }
    }
    return booster_from({bytes.begin(), bytes.end()});
  }
  void release(std::uint64_t id, Handle booster) {
    const std::lock_guard lock{mutex_};
    if (std::exchange(id_, id) != id) idle_.clear();
    idle_.push_back(std::move(booster));
  }

 private:
  std::mutex mutex_;
  std::uint64_t id_ = 0;
  std::vector<Handle> idle_;
};

Block predict_chunk(const Block& features, const Buffer<char>& model, std::uint64_t id, std::int64_t outputs) {
  if (features.size() == 0) return {array::DType::float32, {0, outputs}};
  auto& boosters = weft::detail::never_destroyed<BoosterCache>();
  Handle booster = boosters.acquire(id, model);
  Block result = predictions(booster, features);
  boosters.release(id, std::move(booster));
  return result;
}
WEFT_TASK(predict_chunk, "weft.xgboost.predict");

// Makes the model the result of a task. Unlike scattered data, a result can be recomputed if its worker is lost.
Buffer<char> identity_model(const Buffer<char>& bytes) { return bytes; }
WEFT_TASK(identity_model, "weft.xgboost.model");

void replace_file(const fs::path& path, std::string_view bytes) {
  if (fs::exists(path) && !fs::is_regular_file(path)) throw std::runtime_error{"it is there, and is no file"};
  const std::string temporary = fmt::format("{}.partial-{:08x}", path.native(), std::random_device{}());
  std::FILE* file = std::fopen(temporary.c_str(), "wxe");
  if (file == nullptr) throw std::system_error{errno, std::generic_category()};
  const bool is_written = std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size() && std::fflush(file) == 0 &&
                          ::fsync(::fileno(file)) == 0;
  int error = is_written ? 0 : errno;
  if (std::fclose(file) != 0 && error == 0) error = errno;
  if (error == 0 && std::rename(temporary.c_str(), path.c_str()) != 0) error = errno;
  if (error == 0) return;
  std::remove(temporary.c_str());
  throw std::system_error{error, std::generic_category()};
}

}  // namespace

struct Model::State {
  Buffer<char> bytes{};
  std::uint64_t id = 0;
  std::int64_t columns = 0, outputs = 0;
  int rounds = 0;
  History history{};
};

Model::Model(const std::string& bytes, History history) {
  const Handle booster = booster_from(bytes);
  State state{
      .bytes = Buffer<char>(bytes.size()), .id = std::hash<std::string>{}(bytes), .history = std::move(history)};
  std::ranges::copy(bytes, state.bytes.begin());
  bst_ulong columns = 0;
  check(XGBoosterGetNumFeature(booster.get(), &columns));
  check(XGBoosterBoostedRounds(booster.get(), &state.rounds));
  state.columns = static_cast<std::int64_t>(columns);
  // The number of outputs depends on the objective, and only a prediction reveals it.
  const Block missing{std::vector{std::numeric_limits<float>::quiet_NaN()}, {1, 1}};
  state.outputs = predictions(booster, missing).shape()[1];
  state_ = std::make_shared<const State>(std::move(state));
}

Model Model::load(const std::string& path) try {
  const std::uintmax_t size = fs::file_size(path);
  std::ifstream file{path, std::ios::binary};
  if (!file) throw std::system_error{errno, std::generic_category()};
  if (file.peek() != '{') throw std::runtime_error{"it is not JSON or UBJSON. Write it with XGBoost's save_model"};
  std::string bytes(size, '\0');
  if (!file.read(bytes.data(), static_cast<std::streamsize>(size))) throw std::runtime_error{"it cannot be read whole"};
  // A UBJSON file is validated first, because XGBoost's reader would run past the end of a truncated one.
  if (std::isalpha(static_cast<unsigned char>(bytes[1])) != 0 &&
      nlohmann::json::from_ubjson(bytes, true, false).is_discarded())
    throw std::runtime_error{"it is cut short or damaged. Copy it again"};
  return {bytes, {}};
} catch (const std::system_error& error) {
  throw Error{fmt::format("cannot load the model '{}': {}.", path, error.code().message())};
} catch (const std::exception& error) {
  throw Error{fmt::format("cannot load the model '{}': {}.", path, error.what())};
}

void Model::save(const std::string& path) const try {
  const Handle booster = booster_from({state_->bytes.begin(), state_->bytes.end()});
  replace_file(fs::weakly_canonical(path), bytes_of(booster, path.ends_with(".json") ? "json" : "ubj"));
} catch (const std::runtime_error& error) {
  throw Error{fmt::format("cannot save the model as '{}': {}.", path, error.what())};
}

array::Array Model::predict(const Client& client, const array::Array& features) const {
  if (features.ndim() != 2 || features.shape()[1] != state_->columns) {
    throw Error{fmt::format("the model takes rows of {} features, and was given {}.", state_->columns,
                            features.ndim() == 2 ? fmt::format("rows of {}", features.shape()[1])
                                                 : fmt::format("an array with ndim {}", features.ndim()))};
  }
  array::Array rows = features.astype(array::DType::float32);
  if (const std::vector<array::Shape> chunks = rows.chunks(); chunks[1].size() > 1)
    rows = rows.rechunk({std::max<std::int64_t>(1, chunks[0][0] / std::ssize(chunks[1])), -1});
  const array::MapOptions result{.chunks = std::vector<array::Shape>{rows.chunks()[0], {state_->outputs}}};
  const array::Array all =
      rows.map_blocks(result, predict_chunk, client.submit(identity_model, state_->bytes), state_->id, state_->outputs);
  return state_->outputs == 1 ? all.slice({{}, 0}) : all;
}

int Model::rounds() const { return state_->rounds; }

const History& Model::history() const { return state_->history; }

}  // namespace weft::xgboost
