// SHIM FILE
#pragma once
#include "worker/gpu/compiler/kernel_compiler.hpp"
