#include "serve/prestop.hpp"

#include <netdb.h>

#include "base/format.hpp"
#include "base/log.hpp"

namespace stillalive {
namespace {

// Empty if the caller has left.
std::string address_of_caller(int socket) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof(storage);
  std::array<char, 64> host{};
  if (::getpeername(socket, address, &size) == 0)
    ::getnameinfo(address, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  return host.data();
}

}  // namespace

void PreStop::note_livez(int socket, bool passed) {
  if (!is_on) return;
  const std::string caller = address_of_caller(socket);
  if (kubelet_.empty()) kubelet_ = caller;
  if (caller == kubelet_ && !caller.empty()) kubelet_saw_death_ = !passed;
}

std::string_view PreStop::call(int socket, bool is_live) {
  if (!is_on) return "no stacks: liveness.stacks is off\n";
  if (is_live) return "no stacks: /livez passes\n";
  if (const std::string caller = address_of_caller(socket); caller != kubelet_ && !kubelet_.empty()) {
    if (!std::exchange(has_warned_, true))
      log::warn(fmt::format("no stacks: {} asked for them, but the kubelet is {}", caller, kubelet_));
    return "no stacks: only the kubelet may ask\n";
  }
  if (!std::exchange(kubelet_saw_death_, false)) return "no stacks: the kubelet has not just failed /livez\n";
  if (!is_taking.exchange(true)) take_stacks_();
  return "see the logs for the stacks\n";
}

}  // namespace stillalive
