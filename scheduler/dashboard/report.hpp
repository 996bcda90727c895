// SHIM FILE
#pragma once
#include "scheduler/dashboard/render/report.hpp"
