#include "protocol/sock_diag.hpp"

#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <linux/unix_diag.h>
#include <netinet/in.h>

#include <algorithm>
#include <cstring>

namespace stillalive {
namespace {

// The kernel's numbers. <netinet/tcp.h> names them, but clashes with the newer tcp_info of <linux/tcp.h>.
enum TcpState {
  established = 1,
  syn_sent = 2,
  time_wait = 6,
  closed = 7,
  close_wait = 8,
  last_ack = 9,
  listening = 10,
  closing = 11
};

constexpr int keepalive_timer = 2;

// If there are too few bytes, the rest of the struct is zero.
template <class Struct>
Struct copy_of(std::string_view bytes) {
  Struct value{};
  if (!bytes.empty()) std::memcpy(&value, bytes.data(), std::min(sizeof(value), bytes.size()));
  return value;
}

void skip_aligned(std::string_view& bytes, size_t size) {
  bytes.remove_prefix(std::min((size + 3) & ~size_t{3}, bytes.size()));
}

std::string_view find_attribute(int type, std::string_view attributes) {
  while (attributes.size() >= sizeof(rtattr)) {
    const auto attribute = copy_of<rtattr>(attributes);
    if (attribute.rta_len < sizeof(rtattr) || attribute.rta_len > attributes.size()) break;
    if (attribute.rta_type == type)
      return attributes.substr(sizeof(rtattr), attribute.rta_len - sizeof(rtattr));
    skip_aligned(attributes, attribute.rta_len);
  }
  return {};
}

struct Host {
  uint64_t hash = 0;
  bool is_loopback = false;
};

Host read_host(uint8_t family, const uint32_t (&words)[4]) {
  const bool is_mapped = words[0] == 0 && words[1] == 0 && words[2] == htonl(0xFFFF);
  if (family == AF_INET || is_mapped) {
    const uint32_t address = ntohl(words[is_mapped ? 3 : 0]);
    return {address, address >> 24 == IN_LOOPBACKNET};
  }
  if ((words[0] | words[1] | words[2]) == 0) return {words[3], words[3] == htonl(1)};
  return {std::hash<std::string_view>()({reinterpret_cast<const char*>(words), sizeof(words)})};
}

Socket describe_connection(const inet_diag_msg& message, const tcp_info& info) {
  using std::chrono::milliseconds;
  const int state = message.idiag_state;
  // A FIN counts as a byte. The kernel does not say whether a closed socket got one; assume that it did.
  const uint32_t fin =
      state == close_wait || state == last_ack || state == closing || state == closed ? 1 : 0;
  const uint64_t received = info.tcpi_bytes_received - std::min<uint64_t>(fin, info.tcpi_bytes_received);
  const bool has_shut = state != established && state != close_wait;
  const uint32_t unsent =
      info.tcpi_notsent_bytes - std::min<uint32_t>(has_shut ? 1 : 0, info.tcpi_notsent_bytes);
  const uint64_t written = info.tcpi_bytes_sent - info.tcpi_bytes_retrans + unsent;
  return {.phase = state == syn_sent      ? Socket::Phase::connecting
                   : state == established ? Socket::Phase::open
                   : state == close_wait  ? Socket::Phase::half_closed
                                          : Socket::Phase::closing,
          .received = received,
          .written = written,
          .unread = static_cast<uint32_t>(
              std::min<uint64_t>(message.idiag_rqueue - std::min(fin, message.idiag_rqueue), received)),
          .unacknowledged = static_cast<uint32_t>(std::min<uint64_t>(message.idiag_wqueue, written)),
          .unsent = unsent,
          .since_sent = milliseconds(info.tcpi_last_data_sent),
          .since_received = milliseconds(info.tcpi_last_data_recv),
          .since_acknowledged = milliseconds(info.tcpi_last_ack_recv),
          .no_handshake = state == closed && info.tcpi_bytes_acked == 0 && info.tcpi_bytes_received == 0,
          .keepalive = state == close_wait && message.idiag_timer == keepalive_timer,
          .exchanges = std::min(info.tcpi_data_segs_in, info.tcpi_data_segs_out)};
}

bool read_unix_socket(std::string_view payload, std::vector<KernelSocket>& sockets) {
  if (payload.size() < sizeof(unix_diag_msg)) return false;
  const auto message = copy_of<unix_diag_msg>(payload);
  const auto attribute = [&](int type) { return find_attribute(type, payload.substr(sizeof(message))); };
  KernelSocket& entry = sockets.emplace_back();
  entry.listening = message.udiag_state == listening;
  entry.socket.id = message.udiag_ino;
  const auto name = attribute(UNIX_DIAG_NAME), user = attribute(UNIX_DIAG_UID);
  entry.local_host = name.empty() ? 0 : std::hash<std::string_view>()(name);
  entry.user = user.empty() ? UINT32_MAX : copy_of<uint32_t>(user);  // not told before Linux 5.3
  auto inodes = attribute(entry.listening ? UNIX_DIAG_ICONS : UNIX_DIAG_PEER);
  for (; inodes.size() >= sizeof(uint32_t); inodes.remove_prefix(sizeof(uint32_t)))
    entry.callers.push_back(copy_of<uint32_t>(inodes));
  return true;
}

bool read_socket(std::string_view payload, std::vector<KernelSocket>& sockets) {
  if (copy_of<uint8_t>(payload) == AF_UNIX) return read_unix_socket(payload, sockets);
  if (payload.size() < sizeof(inet_diag_msg)) return false;
  const auto message = copy_of<inet_diag_msg>(payload);
  const auto info = find_attribute(INET_DIAG_INFO, payload.substr(sizeof(message)));
  if (!info.empty() && info.size() < offsetof(tcp_info, tcpi_dsack_dups)) return false;
  const int state = message.idiag_state;
  if (info.empty() && state != listening && state != time_wait) return true;  // half-open, or already closed
  KernelSocket& entry = sockets.emplace_back();
  entry.local_port = ntohs(message.id.idiag_sport);
  entry.remote_port = ntohs(message.id.idiag_dport);
  const Host local = read_host(message.idiag_family, message.id.idiag_src);
  const Host remote = read_host(message.idiag_family, message.id.idiag_dst);
  entry.local_host = local.hash;
  entry.remote_host = remote.hash;
  entry.user = message.idiag_uid;
  entry.listening = state == listening;
  if (entry.listening) {
    entry.queue_length = message.idiag_rqueue;
    entry.queue_limit = message.idiag_wqueue;
  } else if (state == time_wait) {
    entry.in_time_wait = 60s - std::chrono::milliseconds(std::min(message.idiag_expires, 60'000U));
  } else {
    entry.socket = describe_connection(message, copy_of<tcp_info>(info));
    entry.unaccepted = message.idiag_inode == 0 && (state == established || state == close_wait);
  }
  entry.within_pod = local.hash == remote.hash || local.is_loopback || remote.is_loopback;
  entry.socket.id = uint64_t{message.id.idiag_cookie[1]} << 32 | message.id.idiag_cookie[0];
  return true;
}

}  // namespace

uint64_t remote_host_of(int socket) {
  sockaddr_in6 address{};
  socklen_t size = sizeof(address);
  if (::getpeername(socket, reinterpret_cast<sockaddr*>(&address), &size) != 0) return 0;
  // An IPv4 address lies where IPv6 has its flow label.
  uint32_t words[4]{address.sin6_flowinfo};
  if (address.sin6_family == AF_INET6) std::memcpy(words, &address.sin6_addr, sizeof(words));
  return read_host(static_cast<uint8_t>(address.sin6_family), words).hash;
}

Descriptor open_netlink() {
  return Descriptor(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG));
}

DumpProgress read_diag_messages(std::string_view datagram, std::vector<KernelSocket>& sockets) {
  while (!datagram.empty()) {
    const auto header = copy_of<nlmsghdr>(datagram);
    if (header.nlmsg_len < sizeof(header) || header.nlmsg_len > datagram.size()) return DumpProgress::failed;
    const auto payload = datagram.substr(sizeof(header), header.nlmsg_len - sizeof(header));
    if (header.nlmsg_type == NLMSG_DONE)
      return copy_of<int>(payload) < 0 ? DumpProgress::failed : DumpProgress::done;
    if (header.nlmsg_type != SOCK_DIAG_BY_FAMILY || !read_socket(payload, sockets))
      return DumpProgress::failed;
    skip_aligned(datagram, header.nlmsg_len);
  }
  return DumpProgress::more;
}

}  // namespace stillalive
