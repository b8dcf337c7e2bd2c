#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "readiness/draining.hpp"

namespace stillalive {

constexpr size_t largest_peer_status = 65536;

struct PeerStatus {
  std::string instance;
  PeerReport report;
};

// A peer's /status, which is not trusted. Nothing if it is not a status.
std::optional<PeerStatus> read_peer_status(std::string_view body);

}  // namespace stillalive
