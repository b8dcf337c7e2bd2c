#pragma once

#include <map>

#include "client/own_sockets.hpp"
#include "io/address.hpp"
#include "io/loop.hpp"

namespace stillalive {

// What all calls share. It must outlive the loop's work.
class Network {
 public:
  struct Name {
    std::vector<Address> addresses;  // the last that DNS gave
    bool confirmed = false;          // by the last look-up that ended
    bool resolving = false;
    Time asked_at;
  };

  // What is known of a name now. If that is old, a look-up starts in the background: at most one a name.
  const Name& look_up(const std::string& host);

  OwnSockets own_sockets;
  Loop loop;

 private:
  std::map<std::string, Name> names_;
};

}  // namespace stillalive
