#pragma once

#include <string>

#include <weft/weft.hpp>

/// Adds a line to the file `runs`, where tests count what was computed.
void note_run(const std::string& function, long argument);

/// Each of these submits tasks that differ between the revisions, and returns their result.
double measure_through(const weft::Client& client);
long doubled_through(const weft::Client& client);
long objects_through(const weft::Client& client, long factor);
long lambda_through(const weft::Client& client);
