#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace stillalive {

struct DatabaseUrl {
  struct Host {
    std::string options;  // a whole connection string, with the password: for libpq alone
    std::string name;     // to resolve; empty for a Unix socket, or where the options give the address
    bool operator==(const Host&) const = default;
  };
  std::vector<Host> hosts;
  std::vector<uint16_t> ports;
  std::string server;  // equal for two URLs that lead to the same server, whatever their logins; never shown

  // Part of an unquoted password can be parsed as any other value, so only these may be shown.
  std::string masked;
  std::vector<uint16_t> safe_ports;
  bool is_quotable = false;  // whether libpq's errors may be shown, since they repeat values

  std::string caveat;  // how the check may be less strict than the app's driver

  bool operator==(const DatabaseUrl&) const = default;
};

// A connection string of libpq or of a common driver. Throws InputError, which never repeats any of it.
DatabaseUrl parse_database_url(std::string_view text);

}  // namespace stillalive
