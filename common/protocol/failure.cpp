#include "common/protocol/failure.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <typeinfo>

#include <cxxabi.h>
#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/memory/device_storage.hpp"
#include "common/os/limits.hpp"
#include "common/protocol/exception_registry.hpp"
#include "common/protocol/failure_chain.hpp"

namespace weft::detail {

struct FailureAccess {
  template <class T>
  static auto& failure_of(T& error) {
    return error.failure_;
  }
};

namespace {

using Kind = Failure::Kind;

constexpr std::size_t longest_text = std::size_t{64} << 10;
// The largest encoded exception. It passes through the scheduler to every task that depends on the failed one.
constexpr std::size_t largest_object = std::size_t{16} << 20;

std::string current_type_name() {
  const std::type_info* type = abi::__cxa_current_exception_type();
  const std::string name = type != nullptr ? demangled(type->name()) : "something";
  if (type != nullptr && *type == typeid(OutOfMemory)) return "std::bad_alloc";
  constexpr std::string_view wrapper = "std::_Nested_exception<";  // What std::throw_with_nested makes.
  return name.starts_with(wrapper) ? std::string{trimmed(name.substr(wrapper.size(), name.size() - wrapper.size() - 1))}
                                   : name;
}

// Null unless the exception that is being handled is a T.
template <class T>
const T* current_as() {
  try {
    throw;
  } catch (const T& exception) {
    return &exception;
  } catch (...) {
    return nullptr;
  }
}

// Nothing unless the exception that is being handled is one of the errors that pass from task to task unchanged.
std::optional<Kind> kind_of(const std::exception* error) {
  if (dynamic_cast<const TaskFailed*>(error) != nullptr) return Kind::threw;
  if (dynamic_cast<const TaskCrashed*>(error) != nullptr) return Kind::crashed;
  if (dynamic_cast<const Cancelled*>(error) != nullptr) return Kind::cancelled;
  if (dynamic_cast<const TimedOut*>(error) != nullptr) return Kind::timed_out;
  if (dynamic_cast<const Unschedulable*>(error) != nullptr) return Kind::unschedulable;
  if (dynamic_cast<const DataLost*>(error) != nullptr) return Kind::data_lost;
  if (dynamic_cast<const ActorLost*>(error) != nullptr) return Kind::actor_lost;
  return std::nullopt;
}

// "std::out_of_range: no such row", for the exception that is being handled.
std::string describe_current() {
  try {
    throw;
  } catch (const std::exception& error) {
    return fmt::format("{}: {}", current_type_name(), with_limit(error));
  } catch (const char* text) {
    return fmt::format("{}: {}", current_type_name(), text != nullptr ? text : "");
  } catch (const std::string& text) {
    return "a string: " + text;
  } catch (...) {
    return current_type_name();
  }
}

// An exception whose members cannot be sent still fails its task, with a line that says so.
void save_objects(Thrown& thrown) {
  for (const RegisteredException& type : registered_exceptions()) {
    try {
      Value value;
      if (!type.save(value)) continue;
      if (has_device_blocks(value)) throw Error{"it holds memory of a GPU."};
      if (value.size() > largest_object)
        throw Error{
            fmt::format("it takes {}, and the limit is {}.", format_bytes(value.size()), format_bytes(largest_object))};
      thrown.objects.push_back({type.key, std::move(value)});
    } catch (...) {
      const auto* error = current_as<std::exception>();
      thrown.text += fmt::format("\nThe members of this {} could not be sent: {}", demangled(type.type->name()),
                                 error != nullptr ? error->what() : current_type_name());
    }
  }
}

// Adds the exception that is being handled to the failure, and returns its cause, if that is still to be added.
std::exception_ptr add_current(Failure& failure, const std::string& task) {
  const bool outermost = failure.thrown.empty();
  const auto* error = current_as<std::exception>();
  const std::optional<Kind> passed_on = kind_of(error);
  Thrown& thrown = failure.thrown.emplace_back(
      Thrown{passed_on.value_or(Kind::threw), shortened(passed_on ? error->what() : describe_current(), longest_text)});

  const auto* task_failed = dynamic_cast<const TaskFailed*>(error);
  const Failure* origin = task_failed != nullptr ? FailureAccess::failure_of(*task_failed).get() : nullptr;
  if (origin != nullptr)
    thrown.objects = origin->thrown.front().objects;
  else
    save_objects(thrown);

  if (!outermost)
    failure.text += "\ncaused by " + thrown.text;
  else if (!passed_on)
    failure.text = fmt::format("{} threw {}", task, thrown.text);
  else
    failure.text = passed_through(thrown.text, task);

  // The text of another task's failure names its causes already.
  if (origin != nullptr) {
    failure.thrown.insert(failure.thrown.end(), origin->thrown.begin() + 1, origin->thrown.end());
    return nullptr;
  }
  const auto* nested = current_as<std::nested_exception>();
  return nested != nullptr ? nested->nested_ptr() : nullptr;
}

[[noreturn]] void raise_task_failed(const Failure& failure) {
  TaskFailed error{failure.text};
  if (!failure.thrown.empty()) FailureAccess::failure_of(error) = std::make_shared<const Failure>(failure);
  if (failure.thrown.size() < 2) throw std::move(error);
  const Thrown& cause = failure.thrown[1];
  try {
    raise({cause.kind, cause.text, {failure.thrown.begin() + 1, failure.thrown.end()}});
  } catch (const Error&) {
    std::throw_with_nested(std::move(error));
  }
}

}  // namespace

FailurePtr make_failure(Kind kind, const std::string& text) {
  return std::make_shared<const Failure>(Failure{kind, shortened(text, longest_text)});
}

FailurePtr with_line(const Failure& failure, const std::string& line) {
  return std::make_shared<const Failure>(
      Failure{failure.kind, failure.text + "\n" + line, failure.thrown, failure.crashed_on});
}

void raise(const Failure& failure) {
  switch (failure.kind) {
    case Kind::threw:
      raise_task_failed(failure);
    case Kind::crashed:
      throw TaskCrashed{failure.text};
    case Kind::cancelled:
      throw Cancelled{failure.text};
    case Kind::timed_out:
      throw TimedOut{failure.text};
    case Kind::unschedulable:
      throw Unschedulable{failure.text};
    case Kind::data_lost:
      throw DataLost{failure.text};
    case Kind::actor_lost:
      throw ActorLost{failure.text};
    case Kind::connection_lost:
      break;
  }
  throw ConnectionLost{failure.text};
}

FailurePtr failure_of_current_exception(const std::string& task) {
  Failure failure{Kind::threw, {}};
  for (std::exception_ptr next = std::current_exception(); next;) {
    try {
      std::rethrow_exception(next);
    } catch (...) {
      next = add_current(failure, task);
    }
  }
  std::vector<Thrown>& thrown = failure.thrown;
  if (thrown.empty()) return make_failure(Kind::threw, task + " threw something that is no C++ exception");
  failure.kind = thrown.front().kind;
  failure.text = shortened(failure.text, longest_text);
  thrown.front().text.clear();  // The failure's text already has this message.
  // Of a very long chain of causes, the outermost and the innermost matter most.
  constexpr std::ptrdiff_t kept_at_each_end = Failure::max_thrown / 2;
  if (thrown.size() > Failure::max_thrown)
    thrown.erase(thrown.begin() + kept_at_each_end, thrown.end() - kept_at_each_end);
  if (thrown.size() == 1 && thrown.front().objects.empty()) thrown.clear();
  return std::make_shared<const Failure>(std::move(failure));
}

}  // namespace weft::detail

void weft::TaskFailed::load(const std::type_info& type, void* optional) const {
  using namespace detail;
  const std::vector<RegisteredException> all = registered_exceptions();
  const auto wanted = std::ranges::find_if(all, [&](const ExceptionType& each) { return *each.type == type; });
  if (wanted == all.end()) {
    return log::warning(
        "TaskFailed::as<{0}>() gives nothing, since the type is not registered. Add WEFT_EXCEPTION({0}); after its "
        "definition.",
        demangled(type.name()));
  }
  if (!failure_) return;
  for (const Thrown& thrown : failure_->thrown) {
    const auto object = std::ranges::find(thrown.objects, wanted->key, &Thrown::Object::type);
    if (object != thrown.objects.end()) return wanted->load(object->value, optional);
  }
}
