#pragma once

#include <stdexcept>

namespace weft::detail {

/// A peer has sent something that no correct peer sends. Its connection is closed.
class ProtocolError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace weft::detail
