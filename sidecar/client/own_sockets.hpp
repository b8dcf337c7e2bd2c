#pragma once

#include <netinet/in.h>

#include <algorithm>
#include <bitset>
#include <cstdint>
#include <deque>
#include <mutex>
#include <vector>

namespace stillalive {

inline uint16_t local_port_of(int socket) {
  sockaddr_in address{};  // an IPv6 address is cut short, but has its port in the same place
  socklen_t size = sizeof(address);
  ::getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin_port);
}

// The sidecar's own connections, which are no evidence about the app. Used from any thread.
class OwnSockets {
 public:
  struct Ports {
    uint16_t local = 0;
    uint16_t remote = 0;  // 0: any
    bool operator==(const Ports&) const = default;
  };

  class List {
   public:
    void add(Ports ports) {
      local_ports_[ports.local] = true;
      all_.push_back(ports);
    }
    bool has_local_port(uint16_t port) const { return local_ports_[port]; }
    bool contains(Ports ports) const {
      return local_ports_[ports.local] && std::ranges::any_of(all_, [&](Ports own) {
               return own.local == ports.local && (own.remote == 0 || own.remote == ports.remote);
             });
    }

   private:
    std::bitset<65536> local_ports_;
    std::vector<Ports> all_;
  };

  // Marks one connection as the sidecar's own, until some time after the Claim is destroyed.
  class Claim {
   public:
    Claim(OwnSockets& owner, Ports ports) : owner_(owner), ports_(ports) {
      const std::lock_guard lock(owner_.mutex_);
      owner_.open_.push_back(ports_);
    }
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim() {
      const std::lock_guard lock(owner_.mutex_);
      owner_.open_.erase(std::ranges::find(owner_.open_, ports_));
      if (owner_.closed_.size() == remembered) owner_.closed_.pop_front();
      owner_.closed_.push_back(ports_);
    }
    Ports ports() const { return ports_; }

   private:
    OwnSockets& owner_;
    Ports ports_;
  };

  List list() const {
    const std::lock_guard lock(mutex_);
    List list;
    for (const Ports ports : open_) list.add(ports);
    for (const Ports ports : closed_) list.add(ports);
    return list;
  }

 private:
  static constexpr size_t remembered = 512;  // the app's end of a connection can outlive ours

  mutable std::mutex mutex_;
  std::vector<Ports> open_;
  std::deque<Ports> closed_;
};

}  // namespace stillalive
