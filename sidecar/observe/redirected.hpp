#pragma once

#include "evidence/socket_memory.hpp"
#include "protocol/sock_diag.hpp"
#include "report/report.hpp"

namespace stillalive {

// Recognizes the connections that the kubelet makes to the app after a redirect. Otherwise they would count
// as clients being served, and prevent the restart. Real clients can have the node's address too, so each
// redirect marks at most one. Does no I/O.
class RedirectedProbes {
 public:
  void expect(const Redirect& redirect) {
    if (expected_.size() == most_expected) expected_.erase(expected_.begin());
    expected_.push_back(redirect);
  }

  // Sets `is_probe` in one sample's sockets.
  void mark(std::vector<KernelSocket>& open, std::vector<KernelSocket>& closed, Time now) {
    std::erase_if(expected_, [&](const Redirect& redirect) { return now - redirect.at > longest_wait; });
    for (auto* sockets : {&open, &closed}) {
      for (KernelSocket& entry : *sockets)
        entry.is_probe = marked_.recall(entry.socket.id) != nullptr && may_be_probe(entry);
    }
    std::erase_if(expected_,
                  [&](const Redirect& redirect) { return mark_first(redirect, open, closed, now); });
    for (const KernelSocket& entry : open) {
      if (entry.is_probe) marked_.keep(entry.socket.id, true);
    }
    marked_.end_sample();
  }

 private:
  static constexpr size_t most_expected = 64;
  static constexpr Duration longest_wait = 2min;  // a connection that was reset is reported only when closed

  // A probe is at most a TLS handshake and one request.
  static bool may_be_probe(const KernelSocket& entry) {
    return !entry.listening && entry.socket.exchanges <= 5;
  }

  static bool mark_first(const Redirect& redirect, std::vector<KernelSocket>& open,
                         std::vector<KernelSocket>& closed, Time now) {
    KernelSocket* first = nullptr;
    for (auto* sockets : {&open, &closed}) {
      for (KernelSocket& entry : *sockets) {
        if (entry.is_probe || !may_be_probe(entry) || entry.remote_host != redirect.caller ||
            entry.local_port != redirect.port || entry.socket.since_received > now - redirect.at + 20ms)
          continue;
        if (first == nullptr || entry.socket.since_received > first->socket.since_received) first = &entry;
      }
    }
    if (first != nullptr) first->is_probe = true;
    return first != nullptr;
  }

  std::vector<Redirect> expected_;
  SocketMemory<bool> marked_;
};

}  // namespace stillalive
