// The functions behind `when_all`, `when_any` and `after`.

#include "client/api/joins.hpp"

#include <fmt/core.h>

#include <deque>

#include <weft/error.hpp>
#include <weft/when.hpp>

#include "client/session/session.hpp"
#include "common/base/never_destroyed.hpp"
#include "common/base/random.hpp"

namespace weft::detail {
namespace {

FutureState* submit_join(Session& session, FunctionId function, FutureList futures, Writer& arguments) {
  arguments.inputs.reserve(futures.count);
  for (std::size_t i = 0; i < futures.count; ++i) {
    session.check_own(futures[i]);
    retain(arguments.inputs.emplace_back(futures[i]).get());
  }
  return session.submit(&client::join_function(function), arguments, nullptr);
}

// The scheduler does not remember the order in which tasks ended, but this process does.
std::optional<std::size_t> first_that_has_ended(Session& session, FutureList futures) {
  for (std::size_t i = 0; i < futures.count; ++i) session.check_own(futures[i]);
  const Session::Lock lock{session};
  std::optional<std::size_t> first;
  for (std::size_t i = 0; i < futures.count; ++i) {
    if (futures[i]->settled(false) && (!first || futures[i]->finish_order < futures[*first]->finish_order)) first = i;
  }
  return first;
}

}  // namespace

const Function& client::join_function(FunctionId id) {
  struct Joins {
    Function all{.id = FunctionId::all_of, .name = "weft::after"};
    Function first{.id = FunctionId::first_of, .name = "weft::when_any"};
  };
  const Joins& joins = never_destroyed<Joins>();
  return id == FunctionId::all_of ? joins.all : joins.first;
}

FutureState* all_of(FutureList futures) {
  const Client client = client_of(futures);
  Writer none;
  return submit_join(Session::of(client), FunctionId::all_of, futures, none);
}

FutureState* first_of(FutureList futures) {
  if (futures.count == 0)
    throw Error{"when_any was given no futures, so none could be the first. Give it at least one."};
  const Client client = client_of(futures);
  Session& session = Session::of(client);
  Writer out;
  if (const std::optional<std::size_t> first = first_that_has_ended(session, futures)) {
    out(*first);
    return session.submit(nullptr, out, nullptr);
  }
  // Another future may end first in the next run. A random argument gives the join a checkpoint key of its own, so a
  // checkpoint never supplies a result that was computed from a different winner.
  out(random_word());
  return submit_join(session, FunctionId::first_of, futures, out);
}

// The signature ends in "[with T = int]" under GCC, and in "[T = int]" under Clang.
const char* when_all_name(const char* signature) noexcept {
  std::string_view type{signature};
  type.remove_prefix(std::min(type.find("T = ") + 4, type.size()));
  static std::deque<std::string> names;  // Needs no lock: the callers are static constructors.
  return names.emplace_back(fmt::format("weft::when_all<{}>", type.substr(0, type.rfind(']')))).c_str();
}

}  // namespace weft::detail
