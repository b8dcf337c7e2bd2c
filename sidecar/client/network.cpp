#include "client/network.hpp"

namespace stillalive {

const Network::Name& Network::look_up(const std::string& host) {
  Name& name = names_[host];
  const Time now = Clock::now();
  if (name.resolving || now - name.asked_at < (name.confirmed ? 5s : 1s)) return name;
  name.asked_at = now;
  const auto found = std::make_shared<std::vector<Address>>();
  name.resolving = loop.in_background([host, found] { *found = Address::look_up(host); },
                                      [&name, found] {
                                        name.resolving = false;
                                        name.confirmed = !found->empty();
                                        if (name.confirmed) name.addresses = std::move(*found);
                                      });
  return name;
}

}  // namespace stillalive
