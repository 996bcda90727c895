#pragma once

// What every file of end-to-end cases includes.

#include <weft/weft.hpp>

#include "tests/e2e/support/program.hpp"
#include "tests/e2e/support/queries.hpp"
#include "tests/e2e/support/sandbox.hpp"
#include "tests/e2e/support/tasks.hpp"
#include "tests/e2e/support/waiting.hpp"
#include "tests/support/catch.hpp"
