// SHIM FILE
#pragma once
#include "worker/gpu/discovery/doctor.hpp"
