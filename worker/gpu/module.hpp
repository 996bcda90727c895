// SHIM FILE
#pragma once
#include "worker/gpu/driver/module.hpp"
