// What the app does on its clients' connections.

#include "evidence/clients.hpp"
#include "evidence/socket_memory.hpp"
#include "evidence/source.hpp"

namespace stillalive {
namespace {

class ClientTraffic {
 public:
  void operator()(const Sight& sight, Signals& signals) {
    if (!sight.seen.sockets) return;
    const SocketSample& sample = *sight.seen.sockets;
    if (!sight.window) *this = ClientTraffic(), first_sample_ = sight.now;
    main_ = side_ = {};
    if (sight.window && sample.closed) {
      for (const Socket& socket : *sample.closed) {
        if (socket.is_client()) follow_closed(socket, sight);
      }
    }
    for (const Socket& socket : sample.open) {
      if (socket.is_client()) follow_open(socket, sight);
    }
    memory_.end_sample([&](const Client& client) { follow_missing(client, sample.closed.has_value()); });
    sample_before_last_ = sight.window ? std::optional(sight.now - *sight.window) : std::nullopt;

    const auto raise = [&](Signal signal) {
      signal.span = sight.window.value_or(0s);
      if (signal.count > 0) signals.push_back(signal);
    };
    raise({.cause = "transferring", .count = main_.transfers + side_.transfers});
    if (!sight.listening) return;
    raise({.cause = "answers", .count = main_.answers});
    raise({.cause = "cleared", .count = main_.cleared});
    raise({.cause = "vanished", .count = main_.vanished});
    raise({.cause = "streams", .count = main_.streams});
    raise({.cause = "side_answers", .count = side_.answers + side_.cleared});
  }

 private:
  using Phase = Socket::Phase;

  struct Client {
    uint64_t read = 0, written = 0, acknowledged = 0;
    uint64_t answered = 0;  // `read` when the socket last wrote
    bool holds_request = false;
    bool in_hand = false;  // the app has read that request, and the client still waits
    int samples_abandoned = 0;
    bool keepalive = false, on_side_port = false;
  };

  struct Tally {
    int answers = 0, cleared = 0, vanished = 0, streams = 0, transfers = 0;
  };

  Tally& tally_of(const Socket& socket) { return socket.role == Socket::Role::side_client ? side_ : main_; }

  void follow_open(const Socket& socket, const Sight& sight) {
    const auto* before = memory_.recall(socket.id);
    const Client past = before != nullptr ? before->facts : Client{};
    Client client{.read = socket.read(),
                  .written = socket.written,
                  .acknowledged = socket.written - socket.unacknowledged,
                  .answered = past.answered,
                  .holds_request = holds_request(socket),
                  .samples_abandoned = past.samples_abandoned + (socket.phase == Phase::half_closed ? 1 : 0),
                  .keepalive = socket.keepalive,
                  .on_side_port = socket.role == Socket::Role::side_client};
    Tally& tally = tally_of(socket);
    const bool open = socket.phase == Phase::open;
    client.in_hand = client.holds_request && socket.unread == 0 && open;
    if (!sight.window) {
      const bool owes_answer = client.holds_request || socket.since_received == socket.since_sent;
      client.answered = owes_answer ? 0 : client.read;
      return memory_.keep(socket.id, client);
    }
    // A heartbeat is small and leaves at once. A download backs up behind its reader, who keeps taking it.
    const bool downloading =
        before != nullptr && socket.unsent > 0 && client.acknowledged > past.acknowledged;
    if (client.written > past.written) {
      if (client.read > past.answered || downloading) {
        ++tally.answers;
      } else if (open && client.read > 0 && socket.since_received <= sight.since_pass + kernel_tick) {
        ++tally.streams;  // an older stream went on while the app passed, so it may be a mere heartbeat
      }
      client.answered = client.read;
    }
    const bool uploading = past.read > past.answered && client.read > past.read;
    if (uploading || (downloading && open)) ++tally.transfers;
    memory_.keep(socket.id, client);
  }

  void follow_closed(const Socket& socket, const Sight& sight) {
    const auto* before = memory_.recall(socket.id);
    const Client past = before != nullptr ? before->facts : Client{};
    Tally& tally = tally_of(socket);
    if (socket.written > past.written && socket.received > past.answered) {
      if (before != nullptr || socket.since_sent <= sight.now - first_sample_ + kernel_tick) ++tally.answers;
      return;
    }
    // A live loop with dead handlers closes as soon as a client leaves. Closing long after is work on a
    // backlog. A connection that was reset has no last acknowledgement, and shows in no dump.
    const bool was_reset =
        socket.received > 0 && socket.since_acknowledged + kernel_tick >= socket.since_received;
    const bool missed_twice =
        before != nullptr
            ? before->samples_missing >= 2
            : sample_before_last_ && socket.since_received > sight.now - *sample_before_last_ + kernel_tick;
    const bool unanswered = before != nullptr ? past.holds_request : socket.written == 0;
    if (unanswered && (past.samples_abandoned >= 2 || (was_reset && missed_twice))) ++tally.cleared;
  }

  void follow_missing(const Client& client, bool closes_are_reported) {
    Tally& tally = client.on_side_port ? side_ : main_;
    // A write to a client that has left draws a reset, and the app may close the socket only a minute later.
    // But a keepalive probe draws one too.
    if (client.holds_request && client.samples_abandoned > 0 && !client.keepalive) ++tally.vanished;
    if (!closes_are_reported && client.holds_request) ++tally.cleared;  // no telling who closed it: doubt
    if (client.in_hand) ++tally.transfers;  // answered, most likely: the report will say
  }

  SocketMemory<Client> memory_;
  Tally main_, side_;  // app.url's port, and the others
  Time first_sample_;
  std::optional<Time> sample_before_last_;
};

const Enlist client_traffic{ClientTraffic()};

}  // namespace
}  // namespace stillalive
