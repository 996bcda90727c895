#pragma once

#include <nlohmann/json.hpp>

#include <weft/client.hpp>

/// The status field `array_kernels` of the first worker that has run an array kernel. Null if no worker has.
inline nlohmann::json kernel_status(const weft::Client& client) {
  const nlohmann::json status = nlohmann::json::parse(client.scheduler_info());
  for (const nlohmann::json& worker : status["workers"]) {
    if (worker["gpu"].is_object() && worker["gpu"]["array_kernels"].is_object()) return worker["gpu"]["array_kernels"];
  }
  return nullptr;
}
