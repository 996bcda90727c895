// SHIM FILE
#pragma once
#include "worker/gpu/compiler/nvrtc.hpp"
