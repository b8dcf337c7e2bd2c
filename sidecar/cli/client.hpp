#pragma once

#include <stdexcept>

#include "base/time.hpp"
#include "cli/command.hpp"

// For commands that ask a running sidecar.
namespace stillalive {

// main() prints the message and exits with 1.
struct Unreachable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Reply {
  int status = 0;
  std::string body;  // at most 1 MiB
};

std::vector<Option> client_options();

// The value of --timeout. Throws InputError.
Duration parse_timeout(std::string_view text);

// Throws Unreachable, or InputError.
Reply ask_sidecar(const Arguments& arguments, std::string_view path, Duration timeout);

}  // namespace stillalive
