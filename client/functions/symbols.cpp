#include "client/functions/symbols.hpp"

#include "client/functions/modules.hpp"
#include "client/symbols/names.hpp"
#include "client/symbols/symbolizer.hpp"

namespace weft::detail {

// dladdr knows only exported symbols, and a program exports few.
std::string function_name_at(std::uintptr_t address) {
  Symbolizer symbolizer{{module_of(reinterpret_cast<const void*>(address))}};  // NOLINT(performance-no-int-to-ptr)
  const std::optional<Symbolizer::Symbol> symbol = symbolizer.symbol_at(address);
  return symbol && symbol->start == address ? name_with_template_arguments(symbolizer.function_at(address)) : "";
}

}  // namespace weft::detail
