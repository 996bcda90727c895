// What `when_all`, `when_any` and `after` call.

#include "client/api/joins.hpp"

#include <fmt/core.h>

#include <deque>
#include <random>

#include <weft/error.hpp>
#include <weft/when.hpp>

#include "client/session/session.hpp"

namespace weft::detail {
namespace {

Cell* submit_join(Session& session, FunctionId function, Cells cells, Writer& arguments) {
  arguments.inputs.reserve(cells.count);
  for (std::size_t i = 0; i < cells.count; ++i) {
    session.check_own(cells[i]);
    retain(arguments.inputs.emplace_back(cells[i]).get());
  }
  return session.submit(&join_function(function), arguments, nullptr);
}

// The scheduler does not remember the order in which tasks ended, but this process does.
std::optional<std::size_t> first_that_has_ended(Session& session, Cells cells) {
  for (std::size_t i = 0; i < cells.count; ++i) session.check_own(cells[i]);
  const Session::Lock lock{session};
  std::optional<std::size_t> first;
  for (std::size_t i = 0; i < cells.count; ++i) {
    if (cells[i]->settled(false) && (!first || cells[i]->finish_order < cells[*first]->finish_order)) first = i;
  }
  return first;
}

}  // namespace

const Function& join_function(FunctionId id) {
  // Threads may use them while the process exits.
  static const auto* const all = new Function{.id = FunctionId::all_of, .name = "weft::after"};
  static const auto* const first = new Function{.id = FunctionId::first_of, .name = "weft::when_any"};
  return id == FunctionId::all_of ? *all : *first;
}

Cell* all_of(Cells cells) {
  const Client client = client_of(cells);
  Writer none;
  return submit_join(Session::of(client), FunctionId::all_of, cells, none);
}

Cell* first_of(Cells cells) {
  if (cells.count == 0) throw Error{"when_any was given no futures, so none could be the first. Give it at least one."};
  const Client client = client_of(cells);
  Session& session = Session::of(client);
  Writer out;
  if (const std::optional<std::size_t> first = first_that_has_ended(session, cells)) {
    out(*first);
    return session.submit(nullptr, out, nullptr);
  }
  // Another may win the next time. A random argument gives the join a key of its own, so a checkpoint never supplies a
  // result that was computed from another winner.
  thread_local std::mt19937_64 random{std::uint64_t{std::random_device{}()} << 32 | std::random_device{}()};
  out(random());
  return submit_join(session, FunctionId::first_of, cells, out);
}

// "... [with T = int]" from GCC, "... [T = int]" from Clang.
const char* when_all_name(const char* signature) noexcept {
  std::string_view type{signature};
  type.remove_prefix(std::min(type.find("T = ") + 4, type.size()));
  static std::deque<std::string> names;  // Static constructors run one at a time.
  return names.emplace_back(fmt::format("weft::when_all<{}>", type.substr(0, type.rfind(']')))).c_str();
}

}  // namespace weft::detail
