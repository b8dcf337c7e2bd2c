#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "base/json.hpp"

namespace stillalive {

// Something answered, but not with a sidecar's status.
struct NotAStatus : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Each takes the body of /status, and throws NotAStatus.
Json parse_status(std::string_view body);
// No control character of the body reaches the result of these two.
std::string status_for_people(std::string_view body, bool colour);
std::string status_as_json(std::string_view body, bool one_line);

}  // namespace stillalive
