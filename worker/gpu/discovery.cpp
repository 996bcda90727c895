#include "worker/gpu/discovery.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>

#include "common/base/text.hpp"
#include "common/net/address.hpp"

namespace weft::detail::gpu {
namespace {

/// False if another rank of this launch has the card. The lock is a name in the kernel's abstract socket namespace,
/// never listened on, because that needs no folder and ends with its process.
bool claim(const Card& card, const std::string& launch, std::vector<FileDescriptor>& claims) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  fmt::format_to_n(address.sun_path + 1, sizeof address.sun_path - 1, "weft-{}-{:x}-{}", ::getuid(),
                   std::hash<std::string>{}(launch), card.uuid);
  FileDescriptor lock{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  if (::bind(lock.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return errno != EADDRINUSE;
  claims.push_back(std::move(lock));
  return true;
}

/// Whether some card of this node's other ranks may be carrying the job.
bool others_may_work(const Prober& prober, const Selection& selection, const std::vector<Card>& tried) {
  if (selection.shared.empty()) return true;
  std::vector<Card> others = selection.shared;
  std::erase_if(others, [&](const Card& card) { return std::ranges::find(tried, card) != tried.end(); });
  // Probing a card in exclusive mode could lock its own worker out.
  if (std::ranges::any_of(others, &Card::exclusive)) return true;
  return std::ranges::any_of(prober.check(others),
                             [](const Health& health) { return health.condition == Condition::healthy; });
}

}  // namespace

Situation look_around(const Prober& prober, int ranks_on_node) {
  const Environment& environment = prober.command.environment;
  Situation situation{read_grant(environment, ranks_on_node), prober.survey()};
  // A grant with no card in sight may be variables that leaked in from the job that submitted this one.
  if (situation.grant.doubtful || (situation.grant.count > 0 && situation.inventory.cards.empty())) {
    consult_slurm(situation.grant, environment);
  }
  return situation;
}

Discovery discover(const Prober& prober, const DiscoveryOptions& options) {
  const Request& request = options.request;
  Situation situation{read_grant(prober.command.environment, options.rank.count), {}};
  const Grant& grant = situation.grant;
  // A CPU job on a GPU node need not wake the driver to learn that it gets nothing.
  const bool cpu_job = !grant.node.empty() && grant.count == 0 && !grant.visible;
  if (request.kind != Request::Kind::none && !cpu_job) situation = look_around(prober, options.rank.count);
  const Selection selection = select_cards(request, grant, situation.inventory, options.rank);

  Discovery found{.shared = selection.shared,
                  .warnings = selection.warnings,
                  .why_none = selection.why_none,
                  .refused = selection.refused};
  const std::string host = grant.node.empty() ? host_name() : grant.node;
  std::vector<Card> tried;
  std::vector<std::string> failures;
  // Checking our own cards first gives the other ranks time to claim theirs.
  for (std::vector<Card> cards : {selection.own, selection.spare}) {
    if (options.rank.count > 1) {
      std::erase_if(cards, [&](const Card& card) { return !claim(card, options.launch, found.claims); });
    }
    const std::vector<Health> healths = prober.check(cards);
    for (std::size_t i = 0; i < cards.size(); ++i) {
      tried.push_back(cards[i]);
      if (healths[i].condition == Condition::healthy) {
        found.cards.push_back(cards[i]);
        continue;
      }
      failures.push_back(fmt::format("{}: {}", cards[i].text(), healths[i].reason));
      if (healths[i].condition == Condition::faulty) {
        found.quarantined.push_back({host, cards[i], healths[i].reason});
      } else {
        found.warnings.push_back(fmt::format("not using {}", failures.back()));
      }
    }
  }
  if (!tried.empty())
    found.warnings.insert(found.warnings.end(), situation.inventory.notes.begin(), situation.inventory.notes.end());
  if (!found.cards.empty() || selection.own.empty()) return found;

  if (tried.empty()) {
    found.why_none = "other ranks on this node have every GPU that this one can see.";
    return found;
  }
  found.why_none = fmt::format("no GPU of this process on {} can be used:\n{}", host, joined(failures, "\n"));
  // One rank's exit would make mpirun end them all, good cards included.
  found.refused = needs_gpus(request, grant) &&
                  (options.needs_own_card ? *options.needs_own_card : !others_may_work(prober, selection, tried));
  if (found.refused && !grant.job.empty()) found.why_none += fmt::format("\nSubmit again with --exclude={}.", host);
  if (found.refused) found.why_none += "\nTo run on CPUs alone, set WEFT_GPUS=none.";
  return found;
}

}  // namespace weft::detail::gpu
