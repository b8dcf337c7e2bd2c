// Calls to a service that does not reply. A busy connection is always waiting at some instant, so only a wait
// that lasts from one sample to the next counts.

#include <map>

#include "evidence/awaits_reply.hpp"
#include "evidence/socket_memory.hpp"

namespace stillalive {
namespace {

class LastingWaits {
 public:
  void operator()(const Sight& sight, Signals& signals) {
    if (!sight.seen.sockets) return;
    const SocketSample& sample = *sight.seen.sockets;
    if (!sight.window) *this = LastingWaits();
    const Time progress_at = sight.briefing.in_doubt_since.value_or(
        std::max(sight.now - sight.since_pass, sight.briefing.served_at.value_or(Time())));
    std::erase_if(replied_at_, [&](const auto& entry) { return entry.second <= progress_at; });
    if (sample.closed) {
      for (const Socket& socket : *sample.closed) still_waits(socket, sight.now);
    }

    std::vector<const Socket*> lasting;
    for (const Socket& socket : sample.open) {
      const bool waited = still_waits(socket, sight.now);
      if (!calls_a_service(socket)) continue;
      const bool waits =
          awaits_reply(socket, sight.since_served(std::max(sight.since_answer, sight.since_pass)));
      waits_.keep(socket.id, waits ? std::optional(socket.received) : std::nullopt);
      if (!waited || !waits) continue;
      if (socket.role == Socket::Role::dependency && socket.phase == Socket::Phase::connecting) {
        signals.push_back({.cause = "unreachable", .port = socket.port, .hold = Hold::retries});
      } else {
        lasting.push_back(&socket);
      }
    }
    waits_.end_sample();
    // A service that has replied while the app got nowhere is only being long-polled.
    std::erase_if(lasting, [&](const Socket* socket) {
      return socket->role != Socket::Role::dependency && replied_at_.contains(socket->service);
    });
    if (!lasting.empty()) signals.push_back(worst_wait("lasting_wait", lasting));
  }

 private:
  static constexpr size_t most_services = 256;

  static bool calls_a_service(const Socket& socket) {
    return socket.role == Socket::Role::dependency || socket.role == Socket::Role::outbound;
  }

  // Whether it was waiting at the last sample, and has heard nothing since.
  bool still_waits(const Socket& socket, Time now) {
    const auto* before = calls_a_service(socket) ? waits_.recall(socket.id) : nullptr;
    if (before == nullptr || !before->facts) return false;
    if (socket.received <= *before->facts) return true;
    if (replied_at_.size() < most_services) replied_at_[socket.service] = now;
    return false;
  }

  SocketMemory<std::optional<uint64_t>> waits_;  // for one that waits, the bytes that it had received
  std::map<uint32_t, Time> replied_at_;          // by service
};

const Enlist lasting_waits{LastingWaits()};

}  // namespace
}  // namespace stillalive
