#pragma once

#include <map>

#include "base/file.hpp"
#include "client/own_sockets.hpp"
#include "io/loop.hpp"

namespace stillalive {

// The addresses of a name, or none. Blocks for as long as DNS takes.
std::vector<std::string> resolve(const std::string& host);

// What all calls share. It must outlive the loop's work.
class Network {
 public:
  struct Name {
    std::vector<std::string> ips;  // the last that DNS gave
    bool confirmed = false;        // the last look-up that ended found addresses
    bool resolving = false;
    Time asked_at;
  };

  // The cached addresses of a name. If they are old, a look-up starts in the background, unless one is
  // running.
  const Name& look_up(const std::string& host);

  OwnSockets own_sockets;
  Descriptor netlink;  // ReadTimer's sock_diag socket
  Loop loop;

 private:
  std::map<std::string, Name> names_;
};

}  // namespace stillalive
