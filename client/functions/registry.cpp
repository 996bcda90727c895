#include "client/functions/registry.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <set>

#include <weft/error.hpp>

#include "client/functions/modules.hpp"
#include "client/functions/symbols.hpp"
#include "common/base/hash.hpp"
#include "common/base/text.hpp"

namespace weft::detail {
namespace {

struct Entry : Function {
  std::string key;        // The text from which the function's id is hashed.
  std::string full_name;  // Unlike `name`, it tells a member function's calls on an actor from those on a copy.
  std::string place;
  bool name_is_chosen = false;
  bool is_tied_to_build = false;
  const Receiver* receiver = nullptr;  // For a member function.
  const Entry* next_in_bucket = nullptr;
};

// A function or a member function that WEFT_TASK was given.
struct Declaration {
  Target target;
  std::string name;
  std::string place;
  bool name_is_chosen = false;
};

// The member functions of one type, and the receivers that can call them.
struct MemberGroup {
  std::vector<Declaration> members;
  std::deque<Receiver> receivers;
};

// Functions register before main, or when a library is loaded. Finding one by address is on the path of every
// submit, so that takes no lock.
struct Registry {
  std::mutex mutex;
  std::deque<Entry> entries;
  std::map<FunctionId, Entry*> by_id;
  std::map<std::string, Entry*> first_with_name;
  std::map<std::string, Entry*> first_object_with_type;
  std::map<std::string, MemberGroup> member_groups;
  std::array<std::atomic<const Entry*>, 1024> by_target{};
  std::vector<const void*> addresses;  // At least one address in each module that defines a task.
  std::string conflict;

  std::atomic<const Entry*>& bucket(const Target& target) {
    return by_target[(target.words[0] >> 4) % by_target.size()];
  }

  const Entry* find(const Target& target, const Receiver* receiver) {
    const Entry* entry = bucket(target).load(std::memory_order_acquire);
    while (entry != nullptr && (entry->target != target || entry->receiver != receiver)) entry = entry->next_in_bucket;
    return entry;
  }

  void set_key(Entry& entry, std::string key) {
    if (const auto old = by_id.find(entry.id); old != by_id.end() && old->second == &entry) by_id.erase(old);
    entry.key = std::move(key);
    // Registration order is the same in every process of one build, so this tells apart what nothing else does.
    const std::uint64_t marks = entry.is_tied_to_build ? lambda_bit | 1 : 1;
    while (by_id.contains(entry.id = FunctionId{(hash_bytes(entry.key) & ~lambda_bit) | marks})) entry.key += "'";
    by_id[entry.id] = &entry;
  }

  // Keys a function that has no unique name by its place in the build.
  void key_by_address(Entry& entry) {
    entry.is_tied_to_build = true;
    entry.result_layout = nullptr;
    const Module module = module_of(reinterpret_cast<const void*>(entry.invoke));
    set_key(entry,
            fmt::format("lambda {}+{:x}", module.name, reinterpret_cast<std::uintptr_t>(entry.invoke) - module.base));
  }

  void add(const Declaration& declaration, Invoker invoke, LayoutMaker layout, SchemaSource schema,
           const Receiver* receiver) {
    Entry& entry = entries.emplace_back();
    const std::string_view object = receiver != nullptr ? receiver->object_type : "";
    entry.full_name = object.empty() ? declaration.name : fmt::format("{} on {}", declaration.name, object);
    entry.name = object.starts_with("weft::Actor<") ? declaration.name : entry.full_name;
    entry.invoke = invoke;
    entry.target = declaration.target;
    entry.place = declaration.place;
    entry.result_layout = layout;
    entry.schema = schema;
    entry.name_is_chosen = declaration.name_is_chosen;
    entry.receiver = receiver;
    Entry& first = *first_with_name.try_emplace(entry.full_name, &entry).first->second;
    if (first.target != entry.target && first.name_is_chosen && entry.name_is_chosen) {
      conflict = fmt::format(
          "two different functions are registered as \"{}\", at {} and at {}. Give each its own name in WEFT_TASK.",
          entry.name, first.place, entry.place);
    }
    // Functions of one name in different files or namespaces are told apart by their places.
    const auto qualified = [&](const Entry& e) {
      return &first == &entry || e.name_is_chosen ? e.full_name : e.full_name + " at " + e.place;
    };
    if (&first != &entry) set_key(first, qualified(first));
    set_key(entry, qualified(entry));

    entry.next_in_bucket = bucket(entry.target).load();
    bucket(entry.target).store(&entry, std::memory_order_release);
  }
};

Registry& registry() {
  static auto* const instance = new Registry;  // Used from static constructors, and by threads while the process exits.
  return *instance;
}

// False for a lambda, a local class and one in an unnamed namespace, and for what has them as template arguments.
bool is_unique_name(std::string_view type) {
  return type.find_first_of("({") == type.npos && type.find("<unnamed") == type.npos;
}

// The Itanium ABI gives a virtual member function no address, but its offset in the class's table, with a mark.
bool is_virtual(const Target& member) {
#if defined(__aarch64__) || defined(__arm__)
  return (member.words[1] & 1) != 0;
#else
  return (member.words[0] & 1) != 0;
#endif
}

[[noreturn]] void refuse_unregistered(const Target& target, std::string_view type, bool has_address) {
  if (has_address && target.words[0] == 0) throw Error{"the function given to submit is a null pointer."};
  const std::string name = has_address ? function_name_at(target.words[0]) : "";
  if (name.empty()) {
    throw Error{fmt::format(
        "a {}function of type {} is not registered, so no worker could find it. Add WEFT_TASK(its_name); after its "
        "definition.",
        has_address ? "" : "virtual ", type)};
  }
  throw Error{fmt::format(
      "the function {0} is not registered, so no worker could find it. Add WEFT_TASK({0}); after its definition.{1}",
      name, name.find('<') != name.npos ? " Each instance of a template needs its own." : "")};
}

}  // namespace

bool register_function(const char* place, const char* written, const Registration& registration,
                       const char* chosen) noexcept {
  Registry& all = registry();
  const std::lock_guard lock{all.mutex};
  const Declaration declaration{registration.target, chosen != nullptr ? chosen : written, place, chosen != nullptr};
  const auto* code = registration.target.as<const void*>();
  if (registration.invoke != nullptr) {
    if (all.find(declaration.target, nullptr) != nullptr) return true;
    all.addresses.push_back(code);
    all.add(declaration, registration.invoke, registration.layout, registration.schema, nullptr);
    return true;
  }

  MemberGroup& group = all.member_groups[std::string{registration.member_type}];
  if (std::ranges::find(group.members, declaration.target, &Declaration::target) != group.members.end()) return true;
  all.addresses.push_back(is_virtual(declaration.target) ? place : code);
  group.members.push_back(declaration);
  for (const Receiver& receiver : group.receivers)
    all.add(declaration, receiver.invoke, receiver.layout, receiver.schema, &receiver);
  return true;
}

const Receiver* register_receiver(const Receiver& receiver) noexcept {
  Registry& all = registry();
  const std::lock_guard lock{all.mutex};
  MemberGroup& group = all.member_groups[std::string{receiver.member_type}];
  const Receiver& kept = group.receivers.emplace_back(receiver);
  all.addresses.push_back(reinterpret_cast<const void*>(kept.invoke));
  for (const Declaration& member : group.members) all.add(member, kept.invoke, kept.layout, kept.schema, &kept);
  return &kept;
}

const Function* register_object(std::string_view type, std::string_view signature, Invoker invoke, LayoutMaker layout,
                                SchemaSource schema) noexcept {
  Registry& all = registry();
  const std::lock_guard lock{all.mutex};
  all.addresses.push_back(reinterpret_cast<const void*>(invoke));
  Entry& entry = all.entries.emplace_back();
  entry.name = shortened(type, 200);
  entry.invoke = invoke;
  entry.result_layout = layout;
  entry.schema = schema;

  const std::string key = fmt::format("object {} {}", type, signature);
  Entry& first = *all.first_object_with_type.try_emplace(key, &entry).first->second;
  if (&first == &entry && is_unique_name(key)) {
    all.set_key(entry, key);
  } else {
    // Templates over static functions of two files can share a name. Neither may reuse the other's results.
    if (&first != &entry && !first.is_tied_to_build) all.key_by_address(first);
    all.key_by_address(entry);
  }
  return &entry;
}

const Function& find_function(const Target& target, std::string_view type) {
  if (const Entry* entry = registry().find(target, nullptr)) return *entry;
  refuse_unregistered(target, type, true);
}

const Function& find_member(const Target& target, const Receiver* receiver) {
  if (const Entry* entry = registry().find(target, receiver)) return *entry;
  refuse_unregistered(target, receiver->member_type, !is_virtual(target));
}

const Function* function_by_id(FunctionId id) {
  Registry& all = registry();
  const std::lock_guard lock{all.mutex};
  const auto found = all.by_id.find(id);
  return found == all.by_id.end() ? nullptr : found->second;
}

std::vector<const Function*> all_functions() {
  Registry& all = registry();
  const std::lock_guard lock{all.mutex};
  std::vector<const Function*> functions;
  functions.reserve(all.entries.size());
  for (const Entry& entry : all.entries) functions.push_back(&entry);
  return functions;
}

std::string build_fingerprint() {
  Registry& all = registry();
  const std::lock_guard lock{all.mutex};
  if (!all.conflict.empty()) throw Error{all.conflict};
  std::map<std::uintptr_t, Module> modules;
  for (const void* address : all.addresses) {
    Module module = module_of(address);
    modules.try_emplace(module.base, std::move(module));
  }
  std::set<std::string> builds{build_of(main_module())};  // Sorted, since load addresses vary.
  for (const auto& [base, module] : modules) builds.insert(build_of(module));
  return fmt::format("{:016x}", hash_bytes(joined({builds.begin(), builds.end()})));
}

}  // namespace weft::detail
