#pragma once

#include <stdexcept>

namespace stillalive {

// Bad usage or input. main() prints the message, which says where, what and what to do, and exits with 2.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace stillalive
