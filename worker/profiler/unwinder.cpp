#include "worker/profiler/unwinder.hpp"

#include <elfutils/libdwfl.h>
#include <fmt/core.h>

#include <limits>

#include <weft/error.hpp>

#include "worker/profiler/frame_pointer.hpp"
#include "worker/profiler/stack_reader.hpp"

namespace weft::detail::profiler {
namespace {

#if defined(__x86_64__)
constexpr int stack_pointer_register = 7;
#else
constexpr int stack_pointer_register = 31;
#endif
// libdw wants ids for the process and the thread, but only hands them to the callbacks.
constexpr pid_t any_id = 1;

}  // namespace

/// The unwinding of one snapshot. It may stop for lack of a frame pointer, and go on once that has been found.
struct Unwinder::Walk {
  static Walk& of(void* unwinder) { return *static_cast<Unwinder*>(unwinder)->walk_; }

  static bool read_word(Dwfl*, Dwarf_Addr at, Dwarf_Word* result, void* unwinder) {
    const std::optional<Dwarf_Word> word = of(unwinder).reader.read<Dwarf_Word>(at);
    *result = word.value_or(0);
    return word.has_value();
  }

  static bool set_registers(Dwfl_Thread* thread, void* unwinder) {
    const Walk& walk = of(unwinder);
    dwfl_thread_state_register_pc(thread, walk.address);
    if (walk.found_frame_pointer) {
      dwfl_thread_state_registers(thread, frame_pointer_register, 1, &*walk.found_frame_pointer);
    } else {
      dwfl_thread_state_registers(thread, 0, walk.snapshot.register_count, walk.snapshot.registers.data());
    }
    return dwfl_thread_state_registers(thread, stack_pointer_register, 1, &walk.stack_pointer);
  }

  static int visit(Dwfl_Frame* frame, void* unwinder) {
    Walk& walk = of(unwinder);
    bool is_exact = false;
    if (!dwfl_frame_pc(frame, &walk.address, &is_exact)) return DWARF_CB_ABORT;
    if (!is_exact) --walk.address;  // A return address lies after its call.
    dwfl_frame_reg(frame, stack_pointer_register, &walk.stack_pointer);
    Dwarf_Word ignored = 0;
    walk.has_frame_pointer = dwfl_frame_reg(frame, frame_pointer_register, &ignored) == 0;
    // The size tells the thread's own stack from that of a coroutine or a signal handler, which may lie above it.
    walk.has_left_task = walk.stack_pointer - walk.stack_end < (Dwarf_Word{1} << 20);
    if (walk.has_left_task || walk.addresses.size() == max_frames) return DWARF_CB_ABORT;
    walk.addresses.push_back(walk.address);
    return DWARF_CB_OK;
  }

  const ThreadSnapshot& snapshot;
  StackReader reader;
  std::uintptr_t stack_end;
  // The next three are of the latest frame.
  Dwarf_Addr address = snapshot.program_counter;
  Dwarf_Word stack_pointer = snapshot.stack_pointer;
  bool has_frame_pointer = false;
  std::optional<Dwarf_Word> found_frame_pointer{};
  bool has_left_task = false;
  std::vector<std::uintptr_t> addresses{};
};

Unwinder::Unwinder(Symbolizer& symbolizer, const OwnMemory& memory) : symbolizer_{symbolizer}, memory_{memory} {
  static constexpr Dwfl_Thread_Callbacks callbacks{[](Dwfl*, void*, void**) -> pid_t { return 0; },
                                                   [](Dwfl*, pid_t, void* unwinder, void** thread) {
                                                     *thread = unwinder;
                                                     return true;
                                                   },
                                                   Walk::read_word,
                                                   Walk::set_registers,
                                                   nullptr,
                                                   nullptr};
  if (!dwfl_attach_state(symbolizer.session(), nullptr, any_id, &callbacks, this))
    throw Error{fmt::format("libdw cannot unwind this program: {}.", dwfl_errmsg(-1))};
}

CallStack Unwinder::unwind(const ThreadSnapshot& snapshot) {
  const bool is_task = snapshot.activity && snapshot.activity->function != nullptr;
  Walk walk{snapshot,
            {snapshot, memory_},
            is_task ? snapshot.activity->stack_end : std::numeric_limits<std::uintptr_t>::max() / 2};
  walk.addresses.reserve(max_frames);  // No exception may pass through libdw.
  walk_ = &walk;
  const auto run = [&] { dwfl_getthread_frames(symbolizer_.session(), any_id, Walk::visit, this); };
  run();
  if (!walk.has_left_task && !walk.has_frame_pointer && !walk.addresses.empty()) {
    walk.found_frame_pointer =
        find_frame_pointer(walk.address, walk.stack_pointer, walk.stack_end, symbolizer_, walk.reader);
    if (walk.found_frame_pointer && walk.addresses.size() < max_frames) {
      walk.addresses.pop_back();
      run();
    }
  }
  walk_ = nullptr;
  const bool is_cut = is_task ? !walk.has_left_task : walk.addresses.size() == max_frames;
  return {std::move(walk.addresses), is_cut};
}

}  // namespace weft::detail::profiler
