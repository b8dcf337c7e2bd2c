#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace stillalive {

// Something answered, but not with a sidecar's status.
struct NotAStatus : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Both take the body of /status and throw NotAStatus. No control character of the body reaches the result.
std::string status_for_people(std::string_view body, bool colour);
std::string status_as_json(std::string_view body, bool one_line);

}  // namespace stillalive
