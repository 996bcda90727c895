#pragma once

/// The compiler errors for what cannot be a task or a value. Each message is on one line, because compilers quote it.
namespace weft::detail {

enum class Refusal {
  none,
  // Values.
  unknown_class,
  pointer,
  view,
  reference_member,
  union_member,
  members_in_two_classes,
  members_not_found,
  adds_members,
  unknown_container,
  stateful_comparator,
  abstract_class,
  not_constructible,
  not_movable,
  const_target,
  incomplete_serializer,
  needs_eigen_header,
  eigen_expression,
  needs_json_header,
  // Calls.
  not_a_task,
  not_registrable,
  captures,
  not_callable,
  argument_count,
  argument_type,
  mutable_parameter,
  sliced_argument,
  actor_arguments,
  actor_method,
};

/// Gives the error. A function template is instantiated once, so a mistake that many calls share is reported once.
template <Refusal why, class Culprit>
void cannot_use() {
  // clang-format off
  static_assert(why != Refusal::unknown_class, "weft: this type cannot be sent between processes. Give it `void serialize(auto& a) { a(x, y); }`, or specialise weft::Serializer for it.");
  static_assert(why != Refusal::pointer, "weft: a pointer means nothing in another process. Send the value itself, a std::string, or a std::unique_ptr or std::shared_ptr to one object.");
  static_assert(why != Refusal::view, "weft: a view does not own its elements, so it can only be a task's parameter, with const elements. Use a std::string or a std::vector here.");
  static_assert(why != Refusal::reference_member, "weft: a member that is a reference means nothing in another process. Hold the value itself.");
  static_assert(why != Refusal::union_member, "weft: a union does not say which of its members it holds. Use a std::variant, or give the struct `void serialize(auto& a)`.");
  static_assert(why != Refusal::members_in_two_classes, "weft: this struct has members in a base class and others besides, which C++ cannot list. Give it `void serialize(auto& a) { a(static_cast<Base&>(*this), x, y); }`.");
  static_assert(why != Refusal::members_not_found, "weft: the members of this struct cannot be listed, as when there are more than 128 or a base is no plain struct. Give it `void serialize(auto& a) { a(x, y); }`.");
  static_assert(why != Refusal::adds_members, "weft: this class would arrive without the members that it adds to its base. Give it its own `void serialize(auto& a) { a(static_cast<Base&>(*this), x, y); }`.");
  static_assert(why != Refusal::unknown_container, "weft: this class looks like a container, but may hold more than its elements. Give it `void serialize(auto& a)` or a weft::Serializer, which may derive from weft::ElementsOnly.");
  static_assert(why != Refusal::stateful_comparator, "weft: this container's comparator or hash function has state, which would be lost. Use one without members, or specialise weft::Serializer for the container.");
  static_assert(why != Refusal::abstract_class, "weft: an object cannot be sent as its abstract base class. Send the derived class, or a std::variant of the derived classes.");
  static_assert(why != Refusal::not_constructible, "weft: this type has no default constructor. Add one, or specialise weft::Serializer for it, whose `load` constructs the object.");
  static_assert(why != Refusal::not_movable, "weft: an argument or a result must be movable. Hold this type in a std::unique_ptr.");
  static_assert(why != Refusal::const_target, "weft: an archive cannot read into something const. Make it and `serialize` non-const, or specialise weft::Serializer, whose `load` constructs the object.");
  static_assert(why != Refusal::incomplete_serializer, "weft: a Serializer<T> needs `static void save(auto& archive, const T&)` and `static T load(auto& archive)`.");
  static_assert(why != Refusal::needs_eigen_header, "weft: to send Eigen's dense types, include <weft/eigen.hpp>.");
  static_assert(why != Refusal::eigen_expression, "weft: only Eigen's dense types that own their elements can be sent. Convert an expression, Map or Ref to a Matrix or Array, and give a sparse matrix a weft::Serializer.");
  static_assert(why != Refusal::needs_json_header, "weft: to send nlohmann::json, include <weft/json.hpp>.");
  static_assert(why != Refusal::not_a_task, "weft: a task is a function or a member function with WEFT_TASK, a lambda without captures, or a function object whose members are values.");
  static_assert(why != Refusal::not_registrable, "weft: WEFT_TASK takes a function or a member function. A lambda or a function object needs no registration.");
  static_assert(why != Refusal::captures, "weft: a lambda with captures cannot be a task, since a capture can hide a pointer. Pass the values as arguments, or use a function object whose members are values, or a member function with WEFT_TASK.");
  static_assert(why != Refusal::not_callable, "weft: this task cannot be called with these arguments.");
  static_assert(why != Refusal::argument_count, "weft: the number of arguments differs from the task's number of parameters. A member function takes its object first.");
  static_assert(why != Refusal::argument_type, "weft: an argument does not convert to its parameter's type T, and is not a Future<T>.");
  static_assert(why != Refusal::mutable_parameter, "weft: a task runs in another process, so it cannot take a non-const reference. Take a value or a const reference, and return the result.");
  static_assert(why != Refusal::sliced_argument, "weft: this argument would arrive as its base class, and lose its virtual functions. Declare the parameter as the derived class, or as a std::variant.");
  static_assert(why != Refusal::actor_arguments, "weft: the actor's class has no constructor for these arguments. It gets each as an rvalue, and a Future<T> as its T.");
  static_assert(why != Refusal::actor_method, "weft: a call of an actor takes a pointer to a member function of its class, such as &Counter::add, that is not &&-qualified.");
  // clang-format on
}

/// The outcome of a check: why it failed, and the type that is to blame.
template <Refusal why, class Culprit = void>
struct CheckResult {
  static constexpr bool passed = why == Refusal::none;

  /// Gives the error unless the check passed. Callers skip their work on false, so that no other error follows.
  static constexpr bool enforce() {
    if constexpr (!passed) static_cast<void>(&cannot_use<why, Culprit>);
    return passed;
  }

  /// The first of two that failed.
  template <class Next>
  constexpr auto operator&(Next next) const {
    if constexpr (passed)
      return next;
    else
      return *this;
  }
};
using Accepted = CheckResult<Refusal::none>;

template <bool condition, Refusal otherwise, class Culprit>
using Require = CheckResult<condition ? Refusal::none : otherwise, Culprit>;

}  // namespace weft::detail
