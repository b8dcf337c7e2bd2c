#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace stillalive {

struct DatabaseUrl {
  std::vector<std::string> hosts;  // a whole connection string each, with the password: for libpq alone
  std::vector<uint16_t> ports;

  // A password written without its quotes can spill into any other value. These say what may be shown.
  std::string masked;
  std::vector<uint16_t> safe_ports;
  bool is_quotable = false;  // whether libpq's errors may be shown, since they repeat values

  std::string caveat;  // how the check may be less strict than the app's driver

  bool operator==(const DatabaseUrl&) const = default;
};

// A connection string of libpq or of a common driver. Throws InputError, which never repeats any of it.
DatabaseUrl parse_database_url(std::string_view text);

}  // namespace stillalive
