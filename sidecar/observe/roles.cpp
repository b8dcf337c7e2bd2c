#include "observe/roles.hpp"

namespace stillalive {
namespace {

using Role = Socket::Role;

template <class Item>
bool has(const std::vector<Item>& items, Item item) {
  return std::ranges::find(items, item) != items.end();
}

}  // namespace

Roles::Roles(const PortMap& ports, const OwnSockets::List& own, const std::vector<KernelSocket>& dump)
    : ports_(ports), own_(own) {
  for (const KernelSocket& entry : dump) {
    if (entry.listening && !has(listening_ports_, entry.local_port))
      listening_ports_.push_back(entry.local_port);
    const bool held = entry.listening || (!entry.unaccepted && entry.socket.phase != Socket::Phase::closing);
    if (held && is_app_port(entry.local_port) && !has(app_users_, entry.user))
      app_users_.push_back(entry.user);
  }
}

bool Roles::is_app_port(uint16_t port) const { return port == ports_.app || has(ports_.other_app, port); }

std::optional<Role> Roles::role_of(const KernelSocket& entry) const {
  if (entry.remote_port == 0) return std::nullopt;
  if (is_app_port(entry.local_port)) {
    return entry.within_pod && own_.contains({entry.remote_port, entry.local_port}) ? Role::own
                                                                                    : Role::client;
  }
  if (has(listening_ports_, entry.local_port) || own_.contains({entry.local_port, entry.remote_port}))
    return std::nullopt;
  if (entry.within_pod && (is_app_port(entry.remote_port) || entry.remote_port == ports_.sidecar))
    return std::nullopt;
  return has(ports_.dependencies, entry.remote_port) ? Role::dependency : Role::outbound;
}

std::vector<Socket> Roles::sort_open(const std::vector<KernelSocket>& sockets) const {
  std::vector<Socket> sorted;
  sorted.reserve(sockets.size());
  for (const KernelSocket& entry : sockets) {
    const auto role = role_of(entry);
    // A mesh proxy or a log shipper, running as another user, is no sign of the app's life.
    if (!role || (role == Role::outbound && !app_users_.empty() && !has(app_users_, entry.user))) continue;
    Socket& socket = sorted.emplace_back(entry.socket);
    socket.role = *role;
    socket.queued = entry.unaccepted && entry.local_port == ports_.app;
  }
  return sorted;
}

std::vector<Socket> Roles::sort_closed(const std::vector<KernelSocket>& sockets) const {
  std::vector<Socket> sorted;
  for (const KernelSocket& entry : sockets) {
    const auto role = role_of(entry);
    // A closed socket has no user, and short calls within the pod are mostly other containers' health checks.
    if (!role || role == Role::own || (role == Role::outbound && entry.within_pod)) continue;
    sorted.emplace_back(entry.socket).role = *role;
  }
  return sorted;
}

}  // namespace stillalive
