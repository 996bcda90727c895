#pragma once

#include <stdexcept>
#include <string>

#include "tests/e2e/support/e2e.hpp"

/// What the cases of this suite share.
namespace e2e {

/// With this flag, a scheduler file and "wait", "exit" or "return", the program is a client that takes the lock "held".
/// It then waits for ever, calls `exit`, or returns from `main`, in each case without unlocking.
inline constexpr const char* holder_flag = "--hold-lock";

/// Returns once the status has a group of that many waits whose reason contains `words`.
void await_waiters(const weft::Client& client, long count, const std::string& words);

/// The text of the `Expected` that `action` throws. A return, or another error, fails the test.
template <class Expected, class Action>
std::string thrown_by(const Action& action) {
  try {
    static_cast<void>(action());
  } catch (const Expected& error) {
    return error.what();
  }
  throw std::runtime_error{"the call should have thrown"};
}

/// Tasks that several files use.
long take_lock(const weft::Lock& lock);
long await_event(const weft::Event& event);
void set_event(const weft::Event& event);
/// Takes the lock, sets `held`, and waits for `gate`.
long hold_until(const weft::Lock& lock, const weft::Event& held, const weft::Event& gate);

}  // namespace e2e
