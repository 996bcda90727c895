// The client's side of training: checks the request, partitions the rows and submits the gang.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cstdio>

#include "xgboost/gang_plan.hpp"
#include "xgboost/member.hpp"

namespace weft::xgboost {
namespace {

using array::Array;
using detail::boosting::DatasetLayout;
using detail::boosting::GangPlan;
using detail::boosting::plan_gang;
using detail::boosting::train_member;
using detail::boosting::TrainingResult;
using detail::boosting::TrainingSpec;
using MemberBlocks = std::vector<Future<array::Block>>;

std::string shape_text(const Array& x) {
  const std::vector<std::int64_t>& lengths = x.shape();
  return fmt::format("({}{})", fmt::join(lengths, ", "), lengths.size() == 1 ? "," : "");
}

void check_shapes(const Dataset& data, const char* which) {
  const auto reject = [&](const char* name, const Array& x, const char* fix) {
    throw Error{fmt::format("the {} features have the shape {}, and their {} {}. Give {}.", which,
                            shape_text(data.features), name, shape_text(x), fix)};
  };
  if (data.features.ndim() != 2 || data.features.size() == 0)
    reject("labels", data.labels, "features as rows by columns, with at least one of each");
  const std::int64_t rows = data.features.shape()[0];
  if (data.labels.ndim() == 0 || data.labels.ndim() > 2 || data.labels.shape()[0] != rows || data.labels.size() == 0)
    reject("labels", data.labels, "a label, or a row of them, for each row");
  if (data.weights && data.weights->shape() != array::Shape{rows})
    reject("weights", *data.weights, "a weight for each row");
}

std::string value_of(const std::vector<Parameter>& parameters, std::string_view name) {
  std::string value;
  for (const Parameter& parameter : parameters) {
    if (parameter.name == name) value = parameter.value;
  }
  return value;
}

void check_request(const Dataset& data, const std::vector<Parameter>& parameters, const TrainOptions& options) {
  check_shapes(data, "training");
  if (options.validation) {
    check_shapes(*options.validation, "validation");
    if (options.validation->features.shape()[1] != data.features.shape()[1]) {
      throw Error{
          fmt::format("the training features have the shape {}, and the validation features {}. Give both the "
                      "same columns.",
                      shape_text(data.features), shape_text(options.validation->features))};
    }
  }
  const auto at_least = [](int minimum, int value, const char* name) {
    if (value < minimum) throw Error{fmt::format("{} is {}. Give {} or more.", name, value, minimum)};
  };
  at_least(1, options.rounds, "rounds");
  at_least(1, options.nworkers.value_or(1), "nworkers");
  at_least(1, options.early_stopping_rounds.value_or(1), "early_stopping_rounds");
  at_least(0, options.log_every, "log_every");
  if (options.early_stopping_rounds && !options.validation)
    throw Error{"early_stopping_rounds has nothing to watch. Give `validation` too."};
  if (options.early_stopping_rounds && value_of(parameters, "booster") == "gblinear")
    throw Error{"a linear model cannot go back to its best round. Leave early_stopping_rounds out."};
  if (value_of(parameters, "objective").starts_with("rank:"))
    throw Error{"ranking needs query groups, which weft::xgboost does not take. Choose another objective."};
}

/// The value of `TrainingSpec::bins` for these parameters.
int bins_for(const std::vector<Parameter>& parameters) {
  const std::string method = value_of(parameters, "tree_method"), text = value_of(parameters, "max_bin");
  if (!(method.empty() || method == "hist" || method == "auto") || !value_of(parameters, "updater").empty()) return 0;
  if (value_of(parameters, "booster") == "gblinear") return 0;
  int bins = 256;
  if (!text.empty() && (std::from_chars(text.data(), text.data() + text.size(), bins).ec != std::errc{} || bins < 2))
    throw Error{fmt::format("max_bin is \"{}\". Give 2 or more.", text)};
  return bins;
}

/// Gives each member a contiguous range of the rows, in blocks that are small enough to move and to bin one at a time.
DatasetLayout partition_rows(const Client& client, std::string name, const Dataset& data,
                             std::vector<MemberBlocks>& member_blocks) {
  constexpr std::int64_t block_elements = 16 << 20;
  const std::int64_t rows = data.features.shape()[0], members = std::ssize(member_blocks);
  const std::int64_t blocks_per_member = std::min(rows / members, data.features.size() / members / block_elements + 1);
  const std::int64_t length = rows / (members * blocks_per_member);

  DatasetLayout dataset{std::move(name), std::vector<std::size_t>(member_blocks.size()), data.weights.has_value()};
  std::vector<Array> arrays{data.features, data.labels};
  if (data.weights) arrays.push_back(*data.weights);
  for (const Array& x : arrays) {
    const array::Shape chunks = x.ndim() == 1 ? array::Shape{length} : array::Shape{length, -1};
    const MemberBlocks blocks = x.astype(array::DType::float32).rechunk(chunks).to_futures(client);
    std::ranges::fill(dataset.blocks, 0);
    for (std::int64_t index = 0; index < std::ssize(blocks); ++index) {
      const std::int64_t rank = std::min(index / blocks_per_member, members - 1);
      member_blocks[rank].push_back(blocks[index]);
      ++dataset.blocks[rank];
    }
  }
  return dataset;
}

TrainingResult train_with(const Client& client, const GangPlan& plan, const Dataset& data,
                          const std::vector<Parameter>& parameters, const TrainOptions& options) {
  TrainingSpec spec{.rounds = options.rounds,
                    .early_stopping_rounds = options.early_stopping_rounds.value_or(0),
                    .log_every = options.log_every,
                    .threads = plan.threads,
                    .bins = bins_for(parameters)};
  spec.parameters = {{"nthread", std::to_string(plan.threads)}, {"validate_parameters", "1"}};
  for (const Parameter& parameter : parameters) spec.parameters.emplace_back(parameter.name, parameter.value);
  // Without the device number, XGBoost would choose one by rank, but a worker sees only its own GPU.
  spec.parameters.emplace_back("device", plan.uses_gpus ? "cuda:0" : "cpu");

  std::int64_t members = std::min<std::int64_t>(plan.size, data.features.shape()[0]);
  if (options.validation) members = std::min(members, options.validation->features.shape()[0]);
  std::vector<MemberBlocks> member_blocks(members);
  spec.datasets.push_back(partition_rows(client, "train", data, member_blocks));
  if (options.validation)
    spec.datasets.push_back(partition_rows(client, "validation", *options.validation, member_blocks));

  const Client trainers = client.with(
      {.cpus = plan.threads, .gpus = plan.uses_gpus ? std::optional{1} : std::nullopt, .workers = plan.workers});
  return trainers.gang(train_member, member_blocks, spec).front().get();
}

}  // namespace

Parameter::Parameter(std::string key, double number) : Parameter{std::move(key), fmt::format("{}", number)} {}

Model train(const Client& client, const Array& features, const Array& labels, const std::vector<Parameter>& parameters,
            const TrainOptions& options) {
  const Dataset data{features, labels, options.weights};
  check_request(data, parameters, options);
  const auto choose = [&] { return plan_gang(client, value_of(parameters, "device"), options.nworkers); };
  for (GangPlan plan = choose();;) {
    try {
      TrainingResult trained = train_with(client, plan, data, parameters, options);
      return {trained.model, std::move(trained.history)};
    } catch (const Unschedulable&) {
      if (options.nworkers || client.workers().empty()) throw;
      const GangPlan smaller_plan = choose();
      if (smaller_plan.size >= plan.size) throw;
      std::fprintf(stderr, "weft: training starts again on %d of its %d workers, as the rest are gone.\n",
                   smaller_plan.size, plan.size);
      plan = smaller_plan;
    }
  }
}

}  // namespace weft::xgboost
