#pragma once

/// The files under page/, as the build embeds them.
namespace weft::detail::dashboard::assets {

extern const char* const body;
extern const char* const style;
extern const char* const script;

}  // namespace weft::detail::dashboard::assets
