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
  uint64_t salt = 0;                // for hashing addresses, so that a recording reveals none
  SocketMemory<bool> other_users;   // their outbound sockets, since the report of a close names no user
  std::vector<uint64_t> app_hosts;  // the addresses on which the app is called
};

// Gives each socket its Socket::Role, and leaves out those that tell nothing about the app.
class Roles {
 public:
  // `dump` holds the pod's listeners and open connections.
  Roles(const PortMap& ports, const OwnSockets::List& own, const std::vector<KernelSocket>& dump,
        RoleMemory& memory);

  // Call sort_open() first: it notes which sockets belong to other users.
  std::vector<Socket> sort_open(const std::vector<KernelSocket>& sockets);
  std::vector<Socket> sort_closed(const std::vector<KernelSocket>& sockets);

  std::optional<Duration> since_client_closed(const std::vector<KernelSocket>& time_waits) const;

  // Returns the accept queues of the pod's other listeners. A user that serves the app on one of them then
  // counts as part of the app, as PHP-FPM does behind nginx. Call it before sort_open().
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
