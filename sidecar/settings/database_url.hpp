#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace stillalive {

struct DatabaseUrl {
  std::string text;    // holds the password: for libpq alone
  std::string masked;  // the same options, safe to show
  std::vector<uint16_t> ports;

  bool operator==(const DatabaseUrl&) const = default;
};

// Any libpq connection string. Throws InputError, which never repeats any of it.
DatabaseUrl parse_database_url(std::string_view text);

}  // namespace stillalive
