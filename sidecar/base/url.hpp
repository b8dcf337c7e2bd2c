#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stillalive {

enum class Scheme { http, https, grpc, tcp };

struct HostPort {
  std::string host;  // without brackets; may be empty
  uint16_t port = 0;

  std::string text() const;
  bool operator==(const HostPort&) const = default;
};

struct Url {
  Scheme scheme = Scheme::http;
  HostPort server;
  std::string target = "/";  // path and query, percent-encoded

  // Without the query, which may hold a token.
  std::string masked() const;
  bool operator==(const Url&) const = default;
};

struct Header {
  std::string name;
  std::string value;
  bool operator==(const Header&) const = default;
};
using Headers = std::vector<Header>;

// Each throws InputError, and never repeats text that could be a secret.
uint16_t parse_port(std::string_view text);
HostPort parse_host_port(std::string_view text, std::optional<uint16_t> default_port = std::nullopt);
Url parse_url(std::string_view text);
Header parse_header(std::string_view text);

// Percent-encodes the same characters of a path as the kubelet, since strict servers reject them unencoded.
// The query is unchanged.
std::string encode_path(std::string_view target);

// The URL that the Location header of a redirect from `base` names. Throws InputError.
Url resolve_reference(const Url& base, std::string_view location);

}  // namespace stillalive
