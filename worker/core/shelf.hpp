// SHIM FILE
#pragma once
#include "worker/core/memory/spill_buffer.hpp"
namespace weft::detail {
using Spill = worker::SpillItem;
}
