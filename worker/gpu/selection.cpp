#include "worker/gpu/selection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <weft/error.hpp>

#include "common/base/check.hpp"
#include "common/base/number.hpp"
#include "common/base/text.hpp"
#include "worker/gpu/ranges.hpp"

namespace weft::detail::gpu {
namespace {

using Cards = std::vector<Card>;

/// Ends the decision: this process gets no card, for this reason.
class NoCard : public Error {
 public:
  using Error::Error;
};

template <class T>
bool has(const std::vector<T>& items, const T& item) {
  return std::ranges::find(items, item) != items.end();
}

/// The one card whose UUID starts so.
const Card* by_uuid(const Cards& cards, std::string_view start) {
  const auto matches = [&](const Card& card) { return card.uuid.starts_with(start); };
  return std::ranges::count_if(cards, matches) == 1 ? &*std::ranges::find_if(cards, matches) : nullptr;
}

const Card* by_position(const Cards& cards, std::string_view text) {
  const std::size_t position = whole_integer<std::size_t>(text).value_or(cards.size());
  return position < cards.size() ? &cards[position] : nullptr;
}

const Card* by_cuda_ordinal(const Inventory& inventory, std::size_t ordinal) {
  if (!inventory.cuda_order || ordinal >= inventory.cuda_order->size()) return nullptr;
  return by_uuid(inventory.cards, (*inventory.cuda_order)[ordinal]);
}

/// Reads CUDA_VISIBLE_DEVICES, which ends at its first invalid entry. Only CUDA knows what an index means, but it
/// lists just one MIG slice, so UUIDs are looked up directly.
Cards named_cards(const std::string& visible, const Inventory& inventory) {
  Cards cards;
  for (const std::string& entry : split(visible, ',')) {
    const Card* card = by_uuid(inventory.cards, entry);
    if (!card)
      card = inventory.cuda_order ? by_cuda_ordinal(inventory, cards.size()) : by_position(inventory.cards, entry);
    if (!card || has(cards, *card)) break;
    cards.push_back(*card);
  }
  return cards;
}

Cards all_in_cuda_order(const Inventory& inventory) {
  Cards cards;
  while (const Card* card = by_cuda_ordinal(inventory, cards.size())) cards.push_back(*card);
  for (const Card& card : inventory.cards) {
    if (!has(cards, card)) cards.push_back(card);
  }
  return cards;
}

/// Slurm counts cards in PCI order or by their device files, as the site's gres.conf has it.
struct Readings {
  bool by_pci = false;
  bool by_file = false;
};

Readings is_granted(const Card& card, const Grant& grant, const Inventory& inventory) {
  const bool by_pci =
      has(grant.numbers, static_cast<int>(std::ranges::find(inventory.cards, card) - inventory.cards.begin()));
  return {by_pci, card.minor < 0 ? by_pci : has(grant.numbers, card.minor)};
}

/// The job's cards without the help of CUDA_VISIBLE_DEVICES, or nothing if one might be another job's.
Cards granted_cards(const Grant& grant, const Inventory& inventory) {
  // A step that lacks some of the job's cards keeps to its own, though the rest be within reach.
  const std::size_t ours = grant.from_step ? grant.numbers.size() : grant.count;
  if (inventory.cards.size() <= ours) return all_in_cuda_order(inventory);
  Cards cards;
  for (const Card& card : inventory.cards) {
    const Readings granted = is_granted(card, grant, inventory);
    if (card.is_slice() || granted.by_pci != granted.by_file) return {};
    if (granted.by_pci) cards.push_back(card);
  }
  return cards;
}

/// Someone may have overwritten what Slurm put in CUDA_VISIBLE_DEVICES.
void drop_foreign_cards(Cards& cards, const std::string& visible, const Grant& grant, const Inventory& inventory,
                        Selection& selection) {
  // Behind cgroups, or with the whole node, no other job's card is within reach. Numbers then mean nothing, since
  // what is left is counted from 0.
  if (inventory.cards.size() <= grant.count) return;
  const std::string setting = fmt::format("CUDA_VISIBLE_DEVICES={}", printable(visible));
  if (grant.numbers.empty() || std::ranges::any_of(cards, &Card::is_slice)) {
    if (cards.size() <= grant.count) return;
    throw NoCard{fmt::format("{} shows {}, so some are another job's. Leave it as Slurm sets it, and start with `{}`.",
                             setting, counted(cards.size(), "GPU"), grant.srun_line())};
  }
  const auto foreign = [&](const Card& card) {
    const Readings granted = is_granted(card, grant, inventory);
    return !granted.by_pci && !granted.by_file;
  };
  if (std::ranges::none_of(cards, foreign)) return;
  if (parse_ranges(visible) == grant.numbers) {
    // Every job on the node reads Slurm's numbers in CUDA's order, so departing from it is what would collide.
    selection.warnings.push_back(fmt::format(
        "CUDA and Slurm number this node's GPUs differently, so {} is not the same set to both. weft follows CUDA, as "
        "other programs do. The administrators can end this by setting CUDA_DEVICE_ORDER=PCI_BUS_ID for all jobs.",
        setting));
    return;
  }
  const std::size_t dropped = std::erase_if(cards, foreign);
  const std::string text = fmt::format(
      "{} shows {} outside this job's grant, which is {}; weft never takes another job's. Leave the variable as Slurm "
      "sets it, and start with `{}`.",
      setting, counted(dropped, "GPU"), format_ranges(grant.numbers), grant.srun_line());
  if (cards.empty()) throw NoCard{text};
  selection.warnings.push_back(text);
}

/// Throws unless this process may use GPUs at all.
void check_entitlement(const Request& request, const Grant& grant, const Inventory& inventory, Selection& selection) {
  if (grant.off_node && grant.count > 0) {
    throw NoCard{fmt::format(
        "this process is in salloc's shell, outside the job's steps, and Slurm gives GPUs only to steps. Start it "
        "with `{}`.",
        grant.srun_line())};
  }
  if (grant.off_node && grant.doubtful) {
    selection.warnings.push_back(fmt::format(
        "this process is outside the steps of job {}, and scontrol did not say whether the job has GPUs. If it has, "
        "start with `{}`; otherwise set WEFT_GPUS=none.",
        grant.job, grant.srun_line()));
  }
  if (grant.job.empty() || grant.count > 0) return;
  // Where Slurm does not manage the cards, a user may name them. The variable alone may be the submitter's.
  const bool shown = grant.visible && !named_cards(*grant.visible, inventory).empty();
  if (shown && request.kind == Request::Kind::list) return;
  std::string text = fmt::format("Slurm granted job {} no GPU here. Submit it with --gres=gpu:1.", grant.job);
  if (shown) {
    text +=
        " CUDA_VISIBLE_DEVICES shows cards that may be another job's; if Slurm does not manage them, name them in "
        "--gpus.";
    selection.warnings.push_back(text);
  }
  throw NoCard{text};
}

/// The cards open to this process, before ranks share them out.
Cards open_cards(const Grant& grant, const Inventory& inventory, Selection& selection) {
  const std::string way_out =
      grant.count > 0 ? fmt::format(" Or submit with --exclude={}.", grant.node.empty() ? "NODE" : grant.node) : "";
  if (!inventory.unusable.empty()) throw NoCard{inventory.unusable + way_out};
  if (grant.narrowed && !grant.doubtful) {
    if (Cards cards = granted_cards(grant, inventory); !cards.empty()) return cards;
  }
  if (grant.visible) {
    Cards cards = named_cards(*grant.visible, inventory);
    if (cards.empty()) {
      throw NoCard{fmt::format("CUDA_VISIBLE_DEVICES is \"{}\", which names none of the {} within reach. {}",
                               printable(*grant.visible), counted(inventory.cards.size(), "GPU"),
                               grant.job.empty() ? "Unset it, or set it to an index or a UUID from `nvidia-smi -L`."
                                                 : fmt::format("Start with `{}`.", grant.srun_line()))};
    }
    if (grant.count > 0) drop_foreign_cards(cards, *grant.visible, grant, inventory, selection);
    return cards;
  }
  if (inventory.cards.empty()) {
    throw NoCard{fmt::format(
        "the NVIDIA driver shows no GPU{}. {}{}",
        inventory.notes.empty() ? "" : fmt::format(" ({})", joined(inventory.notes, "; ")),
        grant.job.empty() ? "See what `nvidia-smi` says." : fmt::format("Start with `{}`.", grant.srun_line()),
        way_out)};
  }
  if (grant.job.empty()) return all_in_cuda_order(inventory);
  Cards cards = granted_cards(grant, inventory);
  if (!cards.empty()) return cards;
  throw NoCard{fmt::format(
      "CUDA_VISIBLE_DEVICES is unset, and nothing tells for sure which of the node's {} are this job's. Start with "
      "`{}`, which sets it.",
      counted(inventory.cards.size(), "GPU"), grant.srun_line())};
}

Cards listed_cards(const Request& request, const Cards& open) {
  Cards cards;
  for (const std::string& entry : request.list) {
    const Card* card = by_uuid(open, entry);
    if (!card) card = by_position(open, entry);
    if (!card) {
      std::vector<std::string> choices;
      for (const Card& each : open) choices.push_back(fmt::format("{} is {}", choices.size(), each.uuid));
      throw NoCard{fmt::format("--gpus {} does not name one of the GPUs open to this process: {}. Pick among those.",
                               printable(entry), joined(choices))};
    }
    if (!has(cards, *card)) cards.push_back(*card);
  }
  return cards;
}

enum class View { same, separate, unknown };

/// Whether the node's other ranks see the `open` cards that this one sees.
View view_of_ranks(std::size_t open, const Grant& grant, const Inventory& inventory, std::size_t ranks) {
  if (ranks == 1 || grant.narrowed) return View::same;
  if (grant.count == 0) return open == inventory.cards.size() ? View::same : View::unknown;
  if (grant.from_step && open == grant.numbers.size() && open * ranks <= grant.count) return View::separate;
  // With fewer cards than tasks, the count might itself be only that of a task's binding.
  return open >= grant.count && (open >= ranks || !grant.from_step) ? View::same : View::unknown;
}

void share_out(Cards cards, View view, LocalRank rank, Selection& selection) {
  std::ranges::sort(cards, {}, [](const Card& card) { return std::tie(card.pci_bus_id, card.uuid); });
  const auto ranks = static_cast<std::size_t>(rank.count);
  const auto index = static_cast<std::size_t>(rank.index);
  for (std::size_t i = 0; i < cards.size(); ++i) {
    const bool dealt = cards.size() >= ranks ? i * ranks / cards.size() == index
                                             : i == (view == View::same ? index : index % cards.size());
    if (dealt || view == View::separate) {
      selection.own.push_back(cards[i]);
    } else if (view == View::unknown) {
      selection.spare.push_back(cards[i]);
    }
  }
  if (selection.own.empty()) {
    selection.why_none =
        fmt::format("other ranks of the {} on this node have its {}.", ranks, counted(cards.size(), "GPU"));
  }
  if (view == View::same) selection.shared = std::move(cards);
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

bool needs_gpus(const Request& request, const Grant& grant) {
  return request.kind == Request::Kind::list || (request.kind == Request::Kind::automatic && grant.count > 0);
}

Selection select_cards(const Request& request, const Grant& grant, const Inventory& inventory, LocalRank rank) {
  WEFT_CHECK(0 <= rank.index && rank.index < rank.count);
  if (request.kind == Request::Kind::none) return {.why_none = "--gpus is none."};
  Selection selection;
  try {
    check_entitlement(request, grant, inventory, selection);
    const Cards open = open_cards(grant, inventory, selection);
    const View view = view_of_ranks(open.size(), grant, inventory, static_cast<std::size_t>(rank.count));
    if (grant.narrowed && open.size() < grant.count && rank.index == 0) {
      selection.warnings.push_back(fmt::format(
          "mpirun's ranks on this node reach only {} of the job's {}, since mpirun arrives as one Slurm task. Start "
          "with `{}`, or submit with --gres=gpu:{} in place of --gpus-per-task.",
          open.size(), counted(grant.count, "GPU"), grant.srun_line(), grant.count));
    } else if (grant.visible && open.size() < split(*grant.visible, ',').size() && selection.warnings.empty()) {
      selection.warnings.push_back(fmt::format(
          "CUDA_VISIBLE_DEVICES={} gives only {}: it ends at the first entry that names no card within reach. Compare "
          "it with `nvidia-smi -L`.",
          printable(*grant.visible), counted(open.size(), "GPU")));
    }
    share_out(request.kind == Request::Kind::list ? listed_cards(request, open) : open, view, rank, selection);
  } catch (const NoCard& reason) {
    selection.refused = needs_gpus(request, grant);
    selection.why_none = reason.what();
    if (grant.count > 0) {
      selection.why_none = fmt::format("Slurm granted job {} {} ({}), but {} To run on CPUs alone, set WEFT_GPUS=none.",
                                       grant.job, counted(grant.count, "GPU"), grant.evidence, reason.what());
    } else if (!selection.refused && grant.job.empty() && !inventory.cards.empty() && !inventory.unusable.empty()) {
      selection.warnings.push_back(fmt::format("this machine's GPUs go unused: {}", reason.what()));
    }
  }
  return selection;
}

}  // namespace weft::detail::gpu
