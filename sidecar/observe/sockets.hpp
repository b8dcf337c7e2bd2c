#pragma once

#include "base/file.hpp"
#include "observe/redirected.hpp"
#include "observe/roles.hpp"

namespace stillalive {

Duration thread_cpu_time();

// The pod's TCP sockets, from NETLINK_SOCK_DIAG. That takes no privilege; where it is refused, results are
// empty.
class SocketWatch {
 public:
  explicit SocketWatch(uint64_t salt) : memory_{.salt = salt} {}

  std::optional<Listeners> listeners(uint16_t port);
  // The local ports of the connections from within the pod that wait in the accept queue of `port`.
  std::vector<uint16_t> queued_on(uint16_t port);

  struct Wanted {
    std::optional<uint16_t> late_port;  // the local port of our oldest late request
    bool closes = false;                // listen for closed sockets, which slows every connection on the node
    bool back_ends = false;             // find the pod's other listeners, and the users that serve them
  };
  struct Dump {
    SocketSample sample;
    std::vector<uint16_t> queued;  // as from queued_on(), for app.url's port
  };
  // Nothing if the dump fails, or would take more time than the sidecar can spare.
  std::optional<Dump> sample(const PortMap& ports, const OwnSockets& own, const Wanted& wanted);
  void rest() {
    closings_ = Descriptor();
    is_resting_ = true;
  }
  void expect(const Redirect& redirect) { redirected_.expect(redirect); }

 private:
  bool ask(const auto& query, std::vector<KernelSocket>& sockets);
  std::optional<std::vector<KernelSocket>> dump(uint32_t states);
  bool listen_for_closes();
  std::vector<KernelSocket> take_closings();
  std::vector<KernelSocket> dump_unix();

  Descriptor netlink_, closings_;
  RoleMemory memory_;
  RedirectedProbes redirected_;
  size_t last_size_ = 0;
  bool is_resting_ = true;
};

}  // namespace stillalive
