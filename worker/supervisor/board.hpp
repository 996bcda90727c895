// SHIM FILE
#pragma once
#include "worker/supervisor/control_block.hpp"
