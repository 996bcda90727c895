#include "scheduler/dashboard/render/page.hpp"

#include <fmt/core.h>

#include "common/net/handshake.hpp"
#include "scheduler/dashboard/render/assets.hpp"

namespace weft::detail::dashboard {
namespace {

// The content security policy allows only the page's own script and style, and no requests to other origins.
constexpr const char* page_template = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'nonce-{0}'; style-src 'nonce-{0}'; connect-src 'self'; img-src data:; base-uri 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<link rel="icon" href="data:,">
<title>weft</title>
<style nonce="{0}">{1}</style>
{2}{3}
<script type="module" nonce="{0}">{4}</script>
</html>
)";

std::string assemble(const std::string& data) {
  return fmt::format(page_template, make_token().substr(0, 24), assets::style, assets::body, data, assets::script);
}

}  // namespace

std::string live_page() { return assemble({}); }

std::string report_page(const Json& data) {
  std::string element = R"(<script type="application/json" id="report">)";
  // Each < is escaped, or a task that prints </script> would end the element.
  for (const char c : to_text(data)) {
    if (c == '<')
      element += "\\u003c";
    else
      element += c;
  }
  return assemble(element + "</script>");
}

}  // namespace weft::detail::dashboard
