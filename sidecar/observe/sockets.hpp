#pragma once

#include "base/file.hpp"
#include "observe/roles.hpp"

namespace stillalive {

// The pod's TCP sockets, from NETLINK_SOCK_DIAG. That takes no privilege; where it is refused, results are
// empty.
class SocketWatch {
 public:
  std::optional<Listeners> listeners(uint16_t port);

  struct Dump {
    SocketSample sample;
    bool youngest_is_queued = false;
  };

  // `late_ports` are the local ports of our late requests, oldest first. From the first sample until rest(),
  // the kernel also reports each socket that closes.
  std::optional<Dump> sample(const PortMap& ports, const OwnSockets& own,
                             const std::vector<uint16_t>& late_ports);
  void rest() { closings_ = Descriptor(); }

 private:
  std::optional<std::vector<KernelSocket>> dump(uint32_t states);
  bool dump_family(uint8_t family, uint32_t states, std::vector<KernelSocket>& sockets);
  std::optional<std::vector<KernelSocket>> take_closings();

  Descriptor netlink_, closings_;
  size_t last_size_ = 0;
};

}  // namespace stillalive
