#pragma once

#include <string_view>

#include "common/base/text.hpp"
#include "common/os/process.hpp"

/// Returns `base` plus the variables in `settings`, which has the form "A=1 B=2".
inline weft::detail::Environment variables(std::string_view settings, weft::detail::Environment base = {}) {
  for (const std::string& setting : weft::detail::split(settings, ' ')) {
    base[setting.substr(0, setting.find('='))] = setting.substr(setting.find('=') + 1);
  }
  return base;
}
