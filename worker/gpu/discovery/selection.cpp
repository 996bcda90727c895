#include "worker/gpu/discovery/selection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <weft/error.hpp>

#include "common/base/check.hpp"
#include "common/base/number.hpp"
#include "common/base/ranges.hpp"
#include "common/base/text.hpp"

namespace weft::detail::gpu {
namespace {

using GpuList = std::vector<GpuInfo>;

/// Thrown inside `select_gpus` when this process gets no GPU. The message is the reason.
class NoGpu : public Error {
 public:
  using Error::Error;
};

template <class T>
bool contains(const std::vector<T>& items, const T& item) {
  return std::ranges::find(items, item) != items.end();
}

/// Returns the GPU whose UUID begins with `start`, or null unless exactly one does.
const GpuInfo* by_uuid(const GpuList& gpus, std::string_view start) {
  const auto matches = [&](const GpuInfo& gpu) { return gpu.uuid.starts_with(start); };
  return std::ranges::count_if(gpus, matches) == 1 ? &*std::ranges::find_if(gpus, matches) : nullptr;
}

const GpuInfo* by_position(const GpuList& gpus, std::string_view text) {
  const std::size_t position = whole_integer<std::size_t>(text).value_or(gpus.size());
  return position < gpus.size() ? &gpus[position] : nullptr;
}

const GpuInfo* by_cuda_ordinal(const Inventory& inventory, std::size_t ordinal) {
  if (!inventory.cuda_order || ordinal >= inventory.cuda_order->size()) return nullptr;
  return by_uuid(inventory.gpus, (*inventory.cuda_order)[ordinal]);
}

/// Returns the GPUs that CUDA_VISIBLE_DEVICES names, up to its first invalid entry. Only CUDA knows what an index
/// means, but CUDA lists just one MIG slice, so UUIDs are looked up directly.
GpuList visible_gpus(const std::string& visible, const Inventory& inventory) {
  GpuList gpus;
  for (const std::string& entry : split(visible, ',')) {
    const GpuInfo* gpu = by_uuid(inventory.gpus, entry);
    if (!gpu) gpu = inventory.cuda_order ? by_cuda_ordinal(inventory, gpus.size()) : by_position(inventory.gpus, entry);
    if (!gpu || contains(gpus, *gpu)) break;
    gpus.push_back(*gpu);
  }
  return gpus;
}

GpuList all_in_cuda_order(const Inventory& inventory) {
  GpuList gpus;
  while (const GpuInfo* gpu = by_cuda_ordinal(inventory, gpus.size())) gpus.push_back(*gpu);
  for (const GpuInfo& gpu : inventory.gpus) {
    if (!contains(gpus, gpu)) gpus.push_back(gpu);
  }
  return gpus;
}

/// Whether a GPU is in the allocation, under each of Slurm's two numberings: PCI order, or the numbers of the device
/// files. The site's gres.conf decides which one applies.
struct AllocationMatch {
  bool by_pci = false;
  bool by_file = false;
};

AllocationMatch match_allocation(const GpuInfo& gpu, const slurm::GpuAllocation& allocation,
                                 const Inventory& inventory) {
  const bool by_pci =
      contains(allocation.numbers, static_cast<int>(std::ranges::find(inventory.gpus, gpu) - inventory.gpus.begin()));
  return {by_pci, gpu.minor < 0 ? by_pci : contains(allocation.numbers, gpu.minor)};
}

/// Returns the job's GPUs without using CUDA_VISIBLE_DEVICES, or none if any of them might belong to another job.
GpuList allocated_gpus(const slurm::GpuAllocation& allocation, const Inventory& inventory) {
  // A step that has only some of the job's GPUs uses only those, even if the others are accessible.
  const std::size_t own_count = allocation.from_step ? allocation.numbers.size() : allocation.count;
  if (inventory.gpus.size() <= own_count) return all_in_cuda_order(inventory);
  GpuList gpus;
  for (const GpuInfo& gpu : inventory.gpus) {
    const AllocationMatch match = match_allocation(gpu, allocation, inventory);
    if (gpu.is_slice() || match.by_pci != match.by_file) return {};
    if (match.by_pci) gpus.push_back(gpu);
  }
  return gpus;
}

/// Removes the GPUs of other jobs, which appear if someone has overwritten Slurm's CUDA_VISIBLE_DEVICES.
void drop_other_jobs_gpus(GpuList& gpus, const std::string& visible, const slurm::GpuAllocation& allocation,
                          const Inventory& inventory, Selection& selection) {
  // Behind cgroups, or with the whole node, no other job's GPU is accessible. Slurm's indices do not apply then, since
  // the accessible GPUs are counted from 0.
  if (inventory.gpus.size() <= allocation.count) return;
  const std::string setting = fmt::format("CUDA_VISIBLE_DEVICES={}", printable(visible));
  if (allocation.numbers.empty() || std::ranges::any_of(gpus, &GpuInfo::is_slice)) {
    if (gpus.size() <= allocation.count) return;
    throw NoGpu{fmt::format("{} shows {}, so some are another job's. Leave it as Slurm sets it, and start with `{}`.",
                            setting, counted(gpus.size(), "GPU"), allocation.srun_line())};
  }
  const auto is_other_jobs = [&](const GpuInfo& gpu) {
    const AllocationMatch match = match_allocation(gpu, allocation, inventory);
    return !match.by_pci && !match.by_file;
  };
  if (std::ranges::none_of(gpus, is_other_jobs)) return;
  if (parse_ranges(visible) == allocation.numbers) {
    // Every other job on the node reads Slurm's indices in CUDA's order, so using any other order would cause a
    // collision.
    selection.warnings.push_back(fmt::format(
        "CUDA and Slurm number this node's GPUs differently, so {} is not the same set to both. weft follows CUDA, as "
        "other programs do. The administrators can end this by setting CUDA_DEVICE_ORDER=PCI_BUS_ID for all jobs.",
        setting));
    return;
  }
  const std::size_t dropped = std::erase_if(gpus, is_other_jobs);
  const std::string text = fmt::format(
      "{} shows {} outside this job's allocation, which is {}; weft never takes another job's. Leave the variable as "
      "Slurm "
      "sets it, and start with `{}`.",
      setting, counted(dropped, "GPU"), format_ranges(allocation.numbers), allocation.srun_line());
  if (gpus.empty()) throw NoGpu{text};
  selection.warnings.push_back(text);
}

/// Says why this process may not use GPUs at all. Empty if it may.
std::string why_not_allowed(const Request& request, const slurm::GpuAllocation& allocation, const Inventory& inventory,
                            Selection& selection) {
  if (allocation.outside_steps && allocation.count > 0) {
    return fmt::format(
        "this process is in salloc's shell, outside the job's steps, and Slurm gives GPUs only to steps. Start it "
        "with `{}`.",
        allocation.srun_line());
  }
  if (allocation.count == 0 && allocation.ambiguous) {
    selection.warnings.push_back(fmt::format(
        "this process is outside the steps of job {}, and scontrol did not say whether the job has GPUs. If it has, "
        "start with `{}`; otherwise set WEFT_GPUS=none.",
        allocation.job, allocation.srun_line()));
  }
  if (allocation.job.empty() || allocation.count > 0) return {};
  // Where Slurm does not manage the GPUs, a user may name them with --gpus. CUDA_VISIBLE_DEVICES alone is not enough,
  // since it may be inherited from the submitter.
  const bool shown = allocation.visible && !visible_gpus(*allocation.visible, inventory).empty();
  if (shown && request.kind == Request::Kind::list) return {};
  std::string text = fmt::format("Slurm granted job {} no GPU here. Submit it with --gres=gpu:1.", allocation.job);
  if (shown) {
    text +=
        " CUDA_VISIBLE_DEVICES shows GPUs that may be another job's; if Slurm does not manage them, name them in "
        "--gpus.";
    selection.warnings.push_back(text);
  }
  return text;
}

/// Says why the node shows this process no GPU. Empty if it may show some.
std::string why_none_in_sight(const slurm::GpuAllocation& allocation, const Inventory& inventory) {
  const std::string exclude_advice =
      allocation.count > 0
          ? fmt::format(" Or submit with --exclude={}.", allocation.node.empty() ? "NODE" : allocation.node)
          : "";
  if (!inventory.unusable.empty()) return inventory.unusable + exclude_advice;
  if (allocation.visible || !inventory.gpus.empty()) return {};
  return fmt::format(
      "the NVIDIA driver shows no GPU{}. {}{}",
      inventory.notes.empty() ? "" : fmt::format(" ({})", joined(inventory.notes, "; ")),
      allocation.job.empty() ? "See what `nvidia-smi` says." : fmt::format("Start with `{}`.", allocation.srun_line()),
      exclude_advice);
}

/// Returns the GPUs that this process may use, before they are divided among ranks.
GpuList accessible_gpus(const slurm::GpuAllocation& allocation, const Inventory& inventory, Selection& selection) {
  if (allocation.narrowed_by_mpirun && !allocation.ambiguous) {
    if (GpuList gpus = allocated_gpus(allocation, inventory); !gpus.empty()) return gpus;
  }
  if (allocation.visible) {
    GpuList gpus = visible_gpus(*allocation.visible, inventory);
    if (gpus.empty()) {
      throw NoGpu{fmt::format("CUDA_VISIBLE_DEVICES is \"{}\", which names none of the {} within reach. {}",
                              printable(*allocation.visible), counted(inventory.gpus.size(), "GPU"),
                              allocation.job.empty() ? "Unset it, or set it to an index or a UUID from `nvidia-smi -L`."
                                                     : fmt::format("Start with `{}`.", allocation.srun_line()))};
    }
    if (allocation.count > 0) drop_other_jobs_gpus(gpus, *allocation.visible, allocation, inventory, selection);
    return gpus;
  }
  if (allocation.job.empty()) return all_in_cuda_order(inventory);
  GpuList gpus = allocated_gpus(allocation, inventory);
  if (!gpus.empty()) return gpus;
  throw NoGpu{fmt::format(
      "CUDA_VISIBLE_DEVICES is unset, and nothing tells for sure which of the node's {} are this job's. Start with "
      "`{}`, which sets it.",
      counted(inventory.gpus.size(), "GPU"), allocation.srun_line())};
}

GpuList requested_gpus(const Request& request, const GpuList& accessible) {
  GpuList gpus;
  for (const std::string& entry : request.list) {
    const GpuInfo* gpu = by_uuid(accessible, entry);
    if (!gpu) gpu = by_position(accessible, entry);
    if (!gpu) {
      std::vector<std::string> choices;
      for (const GpuInfo& each : accessible) choices.push_back(fmt::format("{} is {}", choices.size(), each.uuid));
      throw NoGpu{fmt::format("--gpus {} does not name one of the GPUs open to this process: {}. Pick among those.",
                              printable(entry), joined(choices))};
    }
    if (!contains(gpus, *gpu)) gpus.push_back(*gpu);
  }
  return gpus;
}

enum class RankVisibility { same, separate, unknown };

/// Determines whether the node's other ranks see the same GPUs as this one, which sees `accessible` of them.
RankVisibility visibility_among_ranks(std::size_t accessible, const slurm::GpuAllocation& allocation,
                                      const Inventory& inventory, std::size_t ranks) {
  if (ranks == 1 || allocation.narrowed_by_mpirun) return RankVisibility::same;
  if (allocation.count == 0)
    return accessible == inventory.gpus.size() ? RankVisibility::same : RankVisibility::unknown;
  if (allocation.from_step && accessible == allocation.numbers.size() && accessible * ranks <= allocation.count)
    return RankVisibility::separate;
  // With fewer GPUs than ranks, `allocation.count` might describe only this task's binding, and not the whole node.
  return accessible >= allocation.count && (accessible >= ranks || !allocation.from_step) ? RankVisibility::same
                                                                                          : RankVisibility::unknown;
}

void divide_among_ranks(GpuList gpus, RankVisibility visibility, LocalRank rank, Selection& selection) {
  std::ranges::sort(gpus, {}, [](const GpuInfo& gpu) { return std::tie(gpu.pci_bus_id, gpu.uuid); });
  const auto ranks = static_cast<std::size_t>(rank.count);
  const auto index = static_cast<std::size_t>(rank.index);
  for (std::size_t i = 0; i < gpus.size(); ++i) {
    const bool assigned = gpus.size() >= ranks
                              ? i * ranks / gpus.size() == index
                              : i == (visibility == RankVisibility::same ? index : index % gpus.size());
    if (assigned || visibility == RankVisibility::separate) {
      selection.own.push_back(gpus[i]);
    } else if (visibility == RankVisibility::unknown) {
      selection.unassigned.push_back(gpus[i]);
    }
  }
  if (selection.own.empty()) {
    selection.why_none =
        fmt::format("other ranks of the {} on this node have its {}.", ranks, counted(gpus.size(), "GPU"));
  }
  if (visibility == RankVisibility::same) selection.shared = std::move(gpus);
}

}  // namespace

Request Request::parse(std::string_view text) {
  if (trimmed(text) == "auto") return {};
  if (trimmed(text) == "none") return {.kind = Kind::none};
  const std::vector<std::string> list = split(text, ',');
  const auto valid = [](const std::string& entry) {
    return whole_integer<unsigned>(entry) ||
           (entry.size() > 4 && (entry.starts_with("GPU-") || entry.starts_with("MIG-")));
  };
  if (!list.empty() && std::ranges::all_of(list, valid)) return {Kind::list, list};
  throw Error{
      fmt::format("'{}' is not a choice of GPUs. Write auto, none, or a list of indices or UUIDs, as in "
                  "0,1 or GPU-5f3a09c1.",
                  printable(shortened(text, 200)))};
}

bool needs_gpus(const Request& request, const slurm::GpuAllocation& allocation) {
  return request.kind == Request::Kind::list || (request.kind == Request::Kind::automatic && allocation.count > 0);
}

Selection select_gpus(const Request& request, const slurm::GpuAllocation& allocation, const Inventory& inventory,
                      LocalRank rank) {
  WEFT_CHECK(0 <= rank.index && rank.index < rank.count);
  if (request.kind == Request::Kind::none) return {.why_none = "--gpus is none."};
  Selection selection;
  const auto find_none = [&](const std::string& reason) {
    selection.refused = needs_gpus(request, allocation);
    selection.why_none = reason;
    if (allocation.count > 0) {
      selection.why_none = fmt::format("Slurm granted job {} {} ({}), but {} To run on CPUs alone, set WEFT_GPUS=none.",
                                       allocation.job, counted(allocation.count, "GPU"), allocation.evidence, reason);
    } else if (!selection.refused && allocation.job.empty() && !inventory.gpus.empty() && !inventory.unusable.empty()) {
      selection.warnings.push_back(fmt::format("this machine's GPUs go unused: {}", reason));
    }
  };
  // The usual reasons throw nothing, since that would stop a debugger which waits for the exception of a task.
  std::string usual_reason = why_not_allowed(request, allocation, inventory, selection);
  if (usual_reason.empty()) usual_reason = why_none_in_sight(allocation, inventory);
  if (!usual_reason.empty()) {
    find_none(usual_reason);
    return selection;
  }
  try {
    const GpuList accessible = accessible_gpus(allocation, inventory, selection);
    const RankVisibility visibility =
        visibility_among_ranks(accessible.size(), allocation, inventory, static_cast<std::size_t>(rank.count));
    if (allocation.narrowed_by_mpirun && accessible.size() < allocation.count && rank.index == 0) {
      selection.warnings.push_back(fmt::format(
          "mpirun's ranks on this node reach only {} of the job's {}, since mpirun arrives as one Slurm task. Start "
          "with `{}`, or submit with --gres=gpu:{} in place of --gpus-per-task.",
          accessible.size(), counted(allocation.count, "GPU"), allocation.srun_line(), allocation.count));
    } else if (allocation.visible && accessible.size() < split(*allocation.visible, ',').size() &&
               selection.warnings.empty()) {
      selection.warnings.push_back(fmt::format(
          "CUDA_VISIBLE_DEVICES={} gives only {}: it ends at the first entry that names no GPU within reach. Compare "
          "it with `nvidia-smi -L`.",
          printable(*allocation.visible), counted(accessible.size(), "GPU")));
    }
    divide_among_ranks(request.kind == Request::Kind::list ? requested_gpus(request, accessible) : accessible,
                       visibility, rank, selection);
  } catch (const NoGpu& reason) {
    find_none(reason.what());
  }
  return selection;
}

}  // namespace weft::detail::gpu
