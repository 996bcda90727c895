#pragma once

#include <future>
#include <thread>

#include "bench/process_tree.hpp"

namespace bench {

/// Samples this process and its descendants four times a second, as the peers' harness does, and keeps the peaks.
class Monitor {
 public:
  Monitor();
  ~Monitor() { stop(); }

  /// Takes a last sample, unless the monitor has stopped already, and returns the peaks.
  Usage stop();

 private:
  void sample();

  Usage peaks_;
  std::promise<void> stopped_;
  std::thread sampler_;
};

}  // namespace bench
