// SHIM FILE
#pragma once
#include "worker/core/memory/spilled_value.hpp"
namespace weft::detail {
using worker::OnDisk, worker::is_spillable, worker::spillable_bytes, worker::is_spilled, worker::read_back, worker::for_each_part;
}
