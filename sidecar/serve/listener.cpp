#include "serve/listener.hpp"

#include <netinet/tcp.h>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "io/asio.hpp"
#include "serve/departures.hpp"

namespace stillalive {
namespace {

constexpr int longest_queue = 512;

Descriptor listen_on(const std::string& host, uint16_t port) {
  const Endpoint address(asio::ip::make_address(host), port);
  Descriptor listener(::socket(address.protocol().family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!listener) return listener;
  const auto set = [&](int level, int option, int value) {
    ::setsockopt(listener.get(), level, option, &value, sizeof(value));
  };
  set(SOL_SOCKET, SO_REUSEADDR, 1);
  if (address.address().is_v6()) set(IPPROTO_IPV6, IPV6_V6ONLY, 0);
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  set(IPPROTO_TCP, TCP_DEFER_ACCEPT, 1);  // wake up once for a probe, when its request has arrived
  // Accepted sockets inherit these. By default each could buffer megabytes, charged to the sidecar's memory.
  set(SOL_SOCKET, SO_RCVBUF, 4096);
  set(SOL_SOCKET, SO_SNDBUF, 8192);
  set(IPPROTO_TCP, TCP_USER_TIMEOUT, static_cast<int>(time_to_take / 1ms));
  if (::bind(listener.get(), address.data(), static_cast<socklen_t>(address.size())) != 0 ||
      ::listen(listener.get(), longest_queue) != 0)
    return Descriptor();
  return listener;
}

}  // namespace

Descriptor open_listener(const HostPort& address) {
  Descriptor listener = listen_on(address.host.empty() ? "::" : address.host, address.port);
  if (!listener && address.host.empty() && errno != EADDRINUSE) listener = listen_on("0.0.0.0", address.port);
  if (listener) return listener;
  const std::string cause = error_text(errno);
  throw InputError(fmt::format("listen: cannot listen on {}: {}; write another address in --listen",
                               address.text(), cause));
}

}  // namespace stillalive
