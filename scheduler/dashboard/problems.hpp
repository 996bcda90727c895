// SHIM FILE
#pragma once
#include "scheduler/dashboard/render/problems.hpp"
