#include "io/address.hpp"

#include <arpa/inet.h>
#include <netdb.h>

#include <array>
#include <cstddef>
#include <cstring>

namespace stillalive {
namespace {

constexpr size_t most_addresses = 4096;

constexpr size_t host_offset(int family) {
  return family == AF_INET ? offsetof(sockaddr_in, sin_addr) : offsetof(sockaddr_in6, sin6_addr);
}

}  // namespace

std::optional<Address> Address::parse(const std::string& host) {
  Address address;
  const int family = host.find(':') == std::string::npos ? AF_INET : AF_INET6;
  address.storage_.sin6_family = static_cast<sa_family_t>(family);
  if (inet_pton(family, host.c_str(), reinterpret_cast<char*>(&address.storage_) + host_offset(family)) !=
      1) {
    return std::nullopt;
  }
  return address;
}

Address Address::local_to(int socket) {
  Address address;
  socklen_t size = sizeof(address.storage_);
  ::getsockname(socket, reinterpret_cast<sockaddr*>(&address.storage_), &size);
  return address;
}

std::vector<Address> Address::look_up(const std::string& host) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  std::vector<Address> addresses;
  if (::getaddrinfo(host.c_str(), nullptr, &hints, &list) != 0) return addresses;
  for (const addrinfo* item = list; item != nullptr && addresses.size() < most_addresses;
       item = item->ai_next) {
    if (item->ai_addrlen <= sizeof(storage_))
      std::memcpy(&addresses.emplace_back().storage_, item->ai_addr, item->ai_addrlen);
  }
  ::freeaddrinfo(list);
  return addresses;
}

Address Address::with_port(uint16_t port) const {
  Address address = *this;
  address.storage_.sin6_port = htons(port);
  return address;
}

std::string Address::host() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(family(), reinterpret_cast<const char*>(&storage_) + host_offset(family()), text.data(),
            text.size());
  return text.data();
}

}  // namespace stillalive
