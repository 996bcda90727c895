// SHIM FILE
#pragma once
#include "scheduler/checkpoint/maintenance.hpp"
