#pragma once

#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <sys/socket.h>

#include <string_view>
#include <vector>

#include "base/file.hpp"
#include "evidence/observation.hpp"

namespace stillalive {

// A socket as the kernel reports it, before it has a role.
struct KernelSocket {
  Socket socket;  // without what Roles fills in
  uint16_t local_port = 0, remote_port = 0;
  uint64_t local_host = 0, remote_host = 0;  // a hash of the address; 0 for none
  uint32_t user = 0;
  bool listening = false;
  bool unaccepted = false;
  bool is_probe = false;                       // made by the kubelet after a redirect
  std::optional<Duration> in_time_wait;        // how long it has been in TIME_WAIT
  bool within_pod = false;                     // both ends are in the pod
  uint32_t queue_length = 0, queue_limit = 0;  // of a listener
  // Unix sockets only: the inode at the other end, or for a listener the inodes in its queue. A Unix socket's
  // id is its inode, and its local_host is a hash of its name.
  std::vector<uint64_t> callers;
};

// The other end of a connected socket, as KernelSocket::remote_host would give it; 0 if it has left.
uint64_t remote_host_of(int socket);

Descriptor open_netlink();

// Opens `netlink` first if it is closed. Returns whether the query was sent.
template <class Query>
bool send_diag_query(Descriptor& netlink, const Query& query, uint16_t flags) {
  if (!netlink) netlink = open_netlink();
  const struct {
    nlmsghdr header;
    Query body;
  } request{{.nlmsg_len = sizeof(request), .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = flags}, query};
  return ::send(netlink.get(), &request, sizeof(request), 0) >= 0;
}

enum class DumpProgress { more, done, failed };

// Appends the sockets in one netlink datagram. Fails on a kernel too old to count bytes sent (before 4.19).
DumpProgress read_diag_messages(std::string_view datagram, std::vector<KernelSocket>& sockets);

}  // namespace stillalive
