#include "launch/slurm/formats.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <weft/error.hpp>

#include "common/base/number.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"

namespace weft::detail::slurm {
namespace {

/// Removes notes such as "(S:0,2)", whose colons and commas are not separators.
std::string without_parentheses(std::string_view text) {
  std::string result;
  bool inside = false;
  for (const char c : text) {
    if (c == '(') inside = true;
    if (!inside) result += c;
    if (c == ')') inside = false;
  }
  return result;
}

}  // namespace

std::string format_time(Duration span) {
  if (span >= forever) return "UNLIMITED";
  const auto s = std::chrono::ceil<std::chrono::seconds>(span).count();
  const std::string clock = fmt::format("{:02}:{:02}:{:02}", s / 3600 % 24, s / 60 % 60, s % 60);
  return s < 86400 ? clock : fmt::format("{}-{}", s / 86400, clock);
}

std::optional<Duration> parse_time(std::string_view text) {
  try {
    return parse_duration(text);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<Duration> time_until(std::string_view end, std::chrono::system_clock::time_point now) {
  const std::optional<std::uint32_t> seconds = whole_integer<std::uint32_t>(end);
  if (!seconds || *seconds == 0) return std::nullopt;
  const Duration left = std::chrono::seconds{*seconds} - now.time_since_epoch();
  if (means_no_limit(left)) return std::nullopt;
  return left;
}

std::string format_memory(std::uint64_t mib) {
  return mib % 1024 == 0 ? fmt::format("{}G", mib / 1024) : fmt::format("{}M", mib);
}

std::optional<std::uint64_t> parse_memory(std::string_view text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::optional<std::uint64_t> number = whole_integer<std::uint32_t>(text.substr(0, digits));
  if (!number || digits == text.size()) return number;
  switch (std::toupper(static_cast<unsigned char>(text[digits]))) {
    case 'K':
      return (*number + 1023) / 1024;
    case 'M':
      return number;
    case 'G':
      return *number << 10;
    case 'T':
      return *number << 20;
    default:
      return std::nullopt;
  }
}

std::string GpuGres::text() const {
  return type.empty() ? fmt::format("gpu:{}", count) : fmt::format("gpu:{}:{}", type, count);
}

std::vector<GpuGres> parse_gpu_gres(std::string_view gres, std::string_view name) {
  std::vector<GpuGres> gpus;
  for (const std::string& item : split(without_parentheses(gres), ',')) {
    const bool prefixed = item.starts_with("gres:") || item.starts_with("gres/");
    std::vector<std::string> parts = split(item.substr(prefixed ? 5 : 0), ':');
    std::erase(parts, "no_consume");
    if (parts.empty() || parts[0] != name) continue;
    const std::optional<std::uint16_t> count = whole_integer<std::uint16_t>(parts.back());
    if (count) parts.pop_back();
    if (count != 0) gpus.push_back({parts.size() > 1 ? parts[1] : "", count.value_or(1)});
  }
  return gpus;
}

int count_gpus(const std::vector<GpuGres>& gpus, std::string_view type) {
  int count = 0;
  for (const GpuGres& some : gpus) count += type.empty() || some.type == type ? some.count : 0;
  return count;
}

std::vector<std::string> split_fields(std::string_view line, std::size_t count, char separator) {
  std::vector<std::string> parts;
  for (std::size_t end = 0; parts.size() + 1 < count && (end = line.find(separator)) != std::string_view::npos;) {
    parts.emplace_back(line.substr(0, end));
    line.remove_prefix(end + 1);
  }
  parts.emplace_back(line);
  return parts;
}

}  // namespace weft::detail::slurm
