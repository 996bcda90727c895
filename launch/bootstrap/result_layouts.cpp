#include "launch/bootstrap/result_layouts.hpp"

#include <wire.pb.h>

#include <weft/error.hpp>

#include "client/functions/registry.hpp"
#include "client/session/session.hpp"

namespace weft::detail::launch {

void check_result_layouts(const Client& client) {
  wire::Request request;
  request.set_checkpoint_file(true);
  // Layouts are computed only if there is a checkpoint, since computing one runs the user's `serialize`.
  if (Session::of(client).request(request)->text().empty()) return;

  wire::ResultLayouts& layouts = *request.mutable_result_layouts();
  for (const Function* function : all_functions()) {
    if (function->result_layout == nullptr) continue;
    try {
      layouts.add_layout(function->result_layout());
      layouts.add_function(number(function->id));
    } catch (...) {
      // The function stays unchecked if a `serialize` throws for a default-constructed object.
    }
  }
  if (const std::string refusal = Session::of(client).request(request)->text(); !refusal.empty()) throw Error{refusal};
}

}  // namespace weft::detail::launch
