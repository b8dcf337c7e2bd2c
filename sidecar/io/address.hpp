#pragma once

#include <netinet/in.h>

#include <optional>
#include <string>
#include <vector>

namespace stillalive {

// An IPv4 or IPv6 socket address.
class Address {
 public:
  static std::optional<Address> parse(const std::string& host);
  static Address local_to(int socket);
  // Blocks, for as long as DNS takes. Empty if the name has no address.
  static std::vector<Address> look_up(const std::string& host);

  int family() const { return storage_.sin6_family; }
  const sockaddr* data() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const { return family() == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6); }
  uint16_t port() const { return ntohs(storage_.sin6_port); }
  Address with_port(uint16_t port) const;
  std::string host() const;

 private:
  sockaddr_in6 storage_{};  // or a sockaddr_in, whose family and port lie in the same place
};

}  // namespace stillalive
