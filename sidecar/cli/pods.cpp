#include "base/error.hpp"
#include "cli/command.hpp"

namespace stillalive {

Command pods_command() {
  return {.name = "pods", .summary = "Not written yet.", .run = [](const Arguments&) -> int {
            throw InputError("not written yet");
          }};
}

}  // namespace stillalive
