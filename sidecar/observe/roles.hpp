#pragma once

#include <vector>

#include "client/own_sockets.hpp"
#include "evidence/socket_memory.hpp"
#include "protocol/sock_diag.hpp"

namespace stillalive {

struct PortMap {
  uint16_t app = 0;  // app.url's
  std::vector<uint16_t> other_app, dependencies;
  uint16_t sidecar = 0;
};

// What must last from one sample to the next.
struct RoleMemory {
  uint64_t salt = 0;                // so that a recording gives no address away
  SocketMemory<bool> strangers;     // other users' calls: the report of a close does not name the user
  std::vector<uint64_t> app_hosts;  // the addresses on which the app is called
};

// Says whose each socket is, and leaves out those that tell nothing about the app.
class Roles {
 public:
  // `dump` holds the pod's listeners and open connections.
  Roles(const PortMap& ports, const OwnSockets::List& own, const std::vector<KernelSocket>& dump,
        RoleMemory& memory);

  // In this order.
  std::vector<Socket> sort_open(const std::vector<KernelSocket>& sockets);
  std::vector<Socket> sort_closed(const std::vector<KernelSocket>& sockets);

  std::optional<Duration> since_client_closed(const std::vector<KernelSocket>& time_waits) const;

  // The other listeners in the pod, with their queues. From here on, whoever serves the app on one of them is
  // part of it, as PHP-FPM is behind nginx. Call it before the others.
  std::vector<InnerQueue> adopt_back_ends(const std::vector<KernelSocket>& tcp,
                                          const std::vector<KernelSocket>& unix_dump);

 private:
  bool is_app_port(uint16_t port) const;
  bool is_own(const KernelSocket& entry) const;
  bool is_inner_port(uint16_t port) const;
  void adopt_by_tcp(const std::vector<KernelSocket>& dump);
  void adopt_by_unix(const std::vector<KernelSocket>& dump);
  std::optional<Socket::Role> role_of(const KernelSocket& entry) const;
  Socket in_role(const KernelSocket& entry, Socket::Role role) const;

  const PortMap& ports_;
  const OwnSockets::List& own_;
  RoleMemory& memory_;
  std::vector<uint16_t> listening_ports_;
  std::vector<uint64_t> pod_hosts_;
  std::vector<uint32_t> app_users_;
};

}  // namespace stillalive
