#include "observe/sockets.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <ctime>

namespace stillalive {
namespace {

constexpr uint32_t listening = 1U << TCP_LISTEN;
constexpr uint32_t connected = 1U << TCP_ESTABLISHED | 1U << TCP_SYN_SENT | 1U << TCP_FIN_WAIT1 |
                               1U << TCP_CLOSE_WAIT | 1U << TCP_LAST_ACK | 1U << TCP_CLOSING;
constexpr size_t most_sockets = 100'000;
constexpr size_t most_closings = 2000;

// Under a CPU limit a long dump would stall the watching thread, and make the pod unready. A dump that used
// little CPU is kept however long it took, since then the node is the cause.
bool is_too_costly(Duration cpu, Duration time) { return cpu > 100ms || (cpu > 10ms && time > 500ms); }

// The kernel makes each part of a dump inside this call, so it never has to wait.
DumpProgress receive(const Descriptor& netlink, std::vector<KernelSocket>& sockets) {
  std::array<char, 32768> buffer;  // the most that the kernel puts in one datagram
  const auto size = ::recv(netlink.get(), buffer.data(), buffer.size(), 0);
  if (size <= 0) return errno == ENOBUFS ? DumpProgress::more : DumpProgress::failed;
  return read_diag_messages({buffer.data(), static_cast<size_t>(size)}, sockets);
}

Listeners listeners_on(uint16_t port, const std::vector<KernelSocket>& sockets) {
  Listeners listeners;
  for (const KernelSocket& entry : sockets) {
    if (!entry.listening || entry.local_port != port) continue;
    listeners.ids.push_back(entry.socket.id);
    listeners.queue_length += entry.queue_length;
    listeners.queue_limit += entry.queue_limit;
  }
  return listeners;
}

std::vector<uint16_t> queued_ports(uint16_t port, const std::vector<KernelSocket>& sockets) {
  std::vector<uint16_t> ports;
  for (const KernelSocket& entry : sockets) {
    if (entry.within_pod && entry.unaccepted && entry.local_port == port) ports.push_back(entry.remote_port);
  }
  return ports;
}

// A full queue drops our SYN, or the packet that ends the handshake; then the request is never acknowledged.
bool is_kept_out(uint16_t our_port, uint16_t app_port, const std::vector<KernelSocket>& sockets) {
  return std::ranges::any_of(sockets, [&](const KernelSocket& entry) {
    return entry.within_pod && entry.local_port == our_port && entry.remote_port == app_port &&
           (entry.socket.phase == Socket::Phase::connecting || entry.socket.unacknowledged > 0);
  });
}

}  // namespace

Duration thread_cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

bool SocketWatch::ask(const auto& query, std::vector<KernelSocket>& sockets) {
  const bool is_sent = send_diag_query(netlink_, query, NLM_F_REQUEST | NLM_F_DUMP);
  auto progress = is_sent ? DumpProgress::more : DumpProgress::failed;
  const Time began = Clock::now();
  std::optional<Duration> cpu_before;  // read only for a dump of several parts
  for (int parts = 0; progress == DumpProgress::more && sockets.size() < most_sockets; ++parts) {
    progress = receive(netlink_, sockets);
    if (parts == 2) cpu_before = thread_cpu_time();
    if (parts > 2 && is_too_costly(thread_cpu_time() - *cpu_before, Clock::now() - began)) break;
  }
  if (progress != DumpProgress::done) netlink_ = Descriptor();  // it may hold the rest of a dump
  return progress == DumpProgress::done;
}

std::optional<std::vector<KernelSocket>> SocketWatch::dump(uint32_t states) {
  std::vector<KernelSocket> sockets;
  if (states != listening) sockets.reserve(last_size_ + last_size_ / 8);
  // A dual-stack listener, and its IPv4 clients, show only as IPv6.
  for (const uint8_t family : {uint8_t{AF_INET}, uint8_t{AF_INET6}}) {
    const inet_diag_req_v2 query{.sdiag_family = family,
                                 .sdiag_protocol = IPPROTO_TCP,
                                 .idiag_ext = 1U << (INET_DIAG_INFO - 1),
                                 .idiag_states = states};
    if (!ask(query, sockets)) return std::nullopt;
  }
  return sockets;
}

std::optional<Listeners> SocketWatch::listeners(uint16_t port) {
  const auto sockets = dump(listening);
  return sockets ? std::optional(listeners_on(port, *sockets)) : std::nullopt;
}

std::vector<uint16_t> SocketWatch::queued_on(uint16_t port) {
  const auto all = listeners(port);
  if (!all || all->queue_length == 0) return {};
  const auto sockets = dump(1U << TCP_ESTABLISHED | 1U << TCP_CLOSE_WAIT);
  return sockets ? queued_ports(port, *sockets) : std::vector<uint16_t>{};
}

// A connection can come and go between two dumps. These reports carry its final byte counts.
bool SocketWatch::listen_for_closes() {
  closings_ = open_netlink();
  const sockaddr_nl groups{
      .nl_family = AF_NETLINK,
      .nl_groups = 1U << (SKNLGRP_INET_TCP_DESTROY - 1) | 1U << (SKNLGRP_INET6_TCP_DESTROY - 1)};
  if (::bind(closings_.get(), reinterpret_cast<const sockaddr*>(&groups), sizeof(groups)) != 0)
    closings_ = Descriptor();
  return static_cast<bool>(closings_);
}

// When more close than the socket's buffer holds, the kernel drops the rest, which bounds the cost.
std::vector<KernelSocket> SocketWatch::take_closings() {
  std::vector<KernelSocket> closed;
  for (size_t i = 0; i < most_closings && receive(closings_, closed) == DumpProgress::more;) ++i;
  return closed;
}

// A kernel without UNIX_DIAG shows none.
std::vector<KernelSocket> SocketWatch::dump_unix() {
  std::vector<KernelSocket> sockets;
  ask(unix_diag_req{.sdiag_family = AF_UNIX,
                    .udiag_states = listening | 1U << TCP_ESTABLISHED,
                    .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER | UDIAG_SHOW_ICONS | UDIAG_SHOW_UID},
      sockets);
  return sockets;
}

std::optional<SocketWatch::Dump> SocketWatch::sample(const PortMap& ports, const OwnSockets& own,
                                                     const Wanted& wanted) {
  auto open = dump(listening | connected);
  const auto after = open ? listeners(ports.app) : std::nullopt;
  if (!after) return std::nullopt;
  last_size_ = open->size();
  auto closed = closings_ ? take_closings() : std::vector<KernelSocket>{};
  redirected_.mark(*open, closed, Clock::now());
  const OwnSockets::List own_list = own.list();
  Roles roles(ports, own_list, *open, memory_);
  auto inner_queues =
      wanted.back_ends ? roles.adopt_back_ends(*open, dump_unix()) : std::vector<InnerQueue>{};

  Dump result{{.open = roles.sort_open(*open),
               .queue_before = listeners_on(ports.app, *open).queue_length,
               .queue_after = after->queue_length,
               .inner_queues = std::move(inner_queues)},
              queued_ports(ports.app, *open)};
  SocketSample& sample = result.sample;
  // Back ends were not identified, so their calls were taken for other users'. Do not remember that.
  if (!wanted.back_ends) memory_.other_users = {};
  // In the first sample, only TIME_WAIT shows if the app has answered a client since an outbound call began.
  if (wanted.back_ends && std::exchange(is_resting_, false) &&
      std::ranges::count(sample.open, Socket::Role::outbound, &Socket::role) > 0)
    sample.since_client_closed =
        roles.since_client_closed(dump(1U << TCP_TIME_WAIT).value_or(std::vector<KernelSocket>{}));
  if (closings_) {
    sample.closed = roles.sort_closed(closed);
    if (!wanted.closes) closings_ = Descriptor();
  } else if (!wanted.closes || listen_for_closes()) {
    sample.closed.emplace();
    sample.deaf = true;
  }
  sample.request_queued = wanted.late_port && (std::ranges::count(result.queued, *wanted.late_port) > 0 ||
                                               is_kept_out(*wanted.late_port, ports.app, *open));
  return result;
}

}  // namespace stillalive
