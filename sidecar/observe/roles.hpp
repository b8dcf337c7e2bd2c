#pragma once

#include <vector>

#include "client/own_sockets.hpp"
#include "protocol/sock_diag.hpp"

namespace stillalive {

struct PortMap {
  uint16_t app = 0;  // app.url's
  std::vector<uint16_t> other_app, dependencies;
  uint16_t sidecar = 0;
};

// Says whose each socket is, and leaves out those that tell nothing about the app.
class Roles {
 public:
  // `dump` holds the pod's listeners and open connections.
  Roles(const PortMap& ports, const OwnSockets::List& own, const std::vector<KernelSocket>& dump);

  std::vector<Socket> sort_open(const std::vector<KernelSocket>& sockets) const;
  std::vector<Socket> sort_closed(const std::vector<KernelSocket>& sockets) const;

 private:
  bool is_app_port(uint16_t port) const;
  std::optional<Socket::Role> role_of(const KernelSocket& entry) const;

  const PortMap& ports_;
  const OwnSockets::List& own_;
  std::vector<uint16_t> listening_ports_;
  std::vector<uint32_t> app_users_;
};

}  // namespace stillalive
