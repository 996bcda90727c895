// SHIM FILE
#pragma once
#include "scheduler/dashboard/render/terminal.hpp"
