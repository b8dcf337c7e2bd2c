#include "base/error.hpp"
#include "cli/command.hpp"

namespace stillalive {

Command policy_command() {
  return {.name = "policy", .summary = "Not written yet.", .run = [](const Arguments&) -> int {
            throw InputError("not written yet");
          }};
}

}  // namespace stillalive
