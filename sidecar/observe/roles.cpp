#include "observe/roles.hpp"

#include <array>

namespace stillalive {
namespace {

using Role = Socket::Role;

constexpr size_t most_pod_hosts = 16;

template <class Item>
bool has(const std::vector<Item>& items, Item item) {
  return std::ranges::find(items, item) != items.end();
}

template <class Item>
void add_once(std::vector<Item>& items, Item item) {
  if (!has(items, item)) items.push_back(item);
}

// The user of a connection means nothing before it is accepted, or once it is being closed.
bool has_owner(const KernelSocket& entry) {
  return !entry.unaccepted && entry.socket.phase != Socket::Phase::closing;
}

}  // namespace

Roles::Roles(const PortMap& ports, const OwnSockets::List& own, const std::vector<KernelSocket>& dump,
             RoleMemory& memory)
    : ports_(ports), own_(own), memory_(memory) {
  for (const KernelSocket& entry : dump) {
    if (entry.listening) add_once(listening_ports_, entry.local_port);
    if (pod_hosts_.size() < most_pod_hosts) add_once(pod_hosts_, entry.local_host);
    if (!is_app_port(entry.local_port)) continue;
    if (entry.local_host != 0 && memory.app_hosts.size() < most_pod_hosts)
      add_once(memory.app_hosts, entry.local_host);
    if (has_owner(entry) || entry.listening) add_once(app_users_, entry.user);
  }
}

bool Roles::is_app_port(uint16_t port) const { return port == ports_.app || has(ports_.other_app, port); }

bool Roles::is_own(const KernelSocket& entry) const {
  return entry.is_probe || (entry.within_pod && own_.contains({entry.remote_port, entry.local_port}));
}

std::optional<Duration> Roles::since_client_closed(const std::vector<KernelSocket>& time_waits) const {
  std::optional<Duration> since;
  for (const KernelSocket& entry : time_waits) {
    if (entry.in_time_wait && is_app_port(entry.local_port) && !is_own(entry))
      since = std::min(since.value_or(Duration::max()), *entry.in_time_wait);
  }
  return since;
}

std::optional<Role> Roles::role_of(const KernelSocket& entry) const {
  if (entry.remote_port == 0) {
    // A blocking connect() that fails makes the kernel forget the port, and the socket's own address.
    const bool left_pod = entry.remote_host != 0 && !entry.within_pod && !has(pod_hosts_, entry.remote_host);
    return left_pod && !own_.has_local_port(entry.local_port) ? std::optional(Role::outbound) : std::nullopt;
  }
  if (is_app_port(entry.local_port)) {
    if (is_own(entry)) return Role::own;
    return entry.local_port == ports_.app ? Role::client : Role::side_client;
  }
  if (has(listening_ports_, entry.local_port) || own_.contains({entry.local_port, entry.remote_port}))
    return std::nullopt;
  // A mesh's proxy calls the app from within the pod, but from an address such as its client's.
  const bool calls_pod = entry.within_pod || has(memory_.app_hosts, entry.remote_host);
  if (entry.remote_port == ports_.sidecar || (calls_pod && is_app_port(entry.remote_port)))
    return std::nullopt;
  if (has(ports_.dependencies, entry.remote_port)) return Role::dependency;
  return calls_pod ? Role::inner_call : Role::outbound;
}

Socket Roles::in_role(const KernelSocket& entry, Role role) const {
  Socket socket = entry.socket;
  socket.role = role;
  socket.queued = entry.unaccepted && entry.local_port == ports_.app;
  socket.no_handshake &= socket.calls_a_service();
  if (!socket.is_client()) socket.exchanges = 0;
  if (socket.is_client()) socket.port = entry.local_port;
  if (socket.calls_a_service()) {
    const std::array<uint64_t, 3> words{memory_.salt, entry.remote_host, entry.remote_port};
    socket.port = entry.remote_port;
    socket.service = static_cast<uint32_t>(
        std::hash<std::string_view>()({reinterpret_cast<const char*>(words.data()), sizeof(words)}));
  }
  return socket;
}

std::vector<Socket> Roles::sort_open(const std::vector<KernelSocket>& sockets) {
  std::vector<Socket> sorted;
  sorted.reserve(sockets.size());
  for (const KernelSocket& entry : sockets) {
    const auto role = role_of(entry);
    if (!role) continue;
    // A mesh proxy or a log shipper, running as another user, is no sign of the app's life.
    if ((role == Role::outbound || role == Role::inner_call) && !app_users_.empty() &&
        !has(app_users_, entry.user)) {
      memory_.other_users.recall(entry.socket.id);
      memory_.other_users.keep(entry.socket.id, true);
    } else {
      sorted.push_back(in_role(entry, *role));
    }
  }
  memory_.other_users.end_sample();
  return sorted;
}

std::vector<Socket> Roles::sort_closed(const std::vector<KernelSocket>& sockets) {
  std::vector<Socket> sorted;
  for (const KernelSocket& entry : sockets) {
    const auto role = role_of(entry);
    // Short calls within the pod are mostly other containers' health checks.
    if (!role || role == Role::own || role == Role::inner_call) continue;
    if (memory_.other_users.recall(entry.socket.id) == nullptr) sorted.push_back(in_role(entry, *role));
  }
  return sorted;
}

bool Roles::is_inner_port(uint16_t port) const {
  return has(listening_ports_, port) && !is_app_port(port) && port != ports_.sidecar &&
         !has(ports_.dependencies, port);
}

// Only calls that await a reply count: an idle connection may just lead to a monitoring agent.
void Roles::adopt_by_tcp(const std::vector<KernelSocket>& dump) {
  std::vector<uint16_t> called;
  for (const KernelSocket& entry : dump) {
    const Socket& socket = entry.socket;
    const bool waits =
        socket.written > 0 && (socket.received == 0 || socket.since_sent < socket.since_received);
    if (waits && entry.within_pod && has(app_users_, entry.user) && is_inner_port(entry.remote_port))
      add_once(called, entry.remote_port);
  }
  for (const KernelSocket& entry : dump) {
    if (has_owner(entry) && has(called, entry.local_port)) add_once(app_users_, entry.user);
  }
}

void Roles::adopt_by_unix(const std::vector<KernelSocket>& dump) {
  std::vector<uint64_t> apps, called;
  for (const KernelSocket& entry : dump) {
    if (entry.socket.id != 0 && has(app_users_, entry.user)) apps.push_back(entry.socket.id);
  }
  std::ranges::sort(apps);
  const auto is_apps = [&](uint64_t inode) { return std::ranges::binary_search(apps, inode); };
  for (const KernelSocket& entry : dump) {
    if (entry.local_host != 0 && std::ranges::any_of(entry.callers, is_apps))
      add_once(called, entry.local_host);
  }
  for (const KernelSocket& entry : dump) {
    if (entry.socket.id != 0 && has(called, entry.local_host)) add_once(app_users_, entry.user);
  }
}

std::vector<InnerQueue> Roles::adopt_back_ends(const std::vector<KernelSocket>& tcp,
                                               const std::vector<KernelSocket>& unix_dump) {
  adopt_by_tcp(tcp);
  adopt_by_unix(unix_dump);
  std::vector<InnerQueue> queues;
  for (const uint16_t port : listening_ports_) {
    if (is_inner_port(port)) queues.push_back({port});
  }
  for (const KernelSocket& entry : tcp) {
    if (!entry.unaccepted || !entry.within_pod) continue;
    const auto queue = std::ranges::find(queues, entry.local_port, &InnerQueue::id);
    if (queue != queues.end()) queue->callers.push_back(entry.socket.id);
  }
  constexpr uint64_t beyond_ports = uint64_t{1} << 32;
  for (const KernelSocket& entry : unix_dump) {
    if (entry.listening) queues.push_back({beyond_ports + entry.socket.id, entry.callers});
  }
  return queues;
}

}  // namespace stillalive
