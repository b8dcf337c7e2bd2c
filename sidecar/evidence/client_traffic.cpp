// What the app does on its clients' connections.

#include "evidence/socket_memory.hpp"
#include "evidence/source.hpp"

namespace stillalive {
namespace {

class ClientTraffic {
 public:
  void operator()(const SocketSample& sample, const SourceInput& input, Findings& found) {
    if (!input.gap) first_sample_ = input.now;
    main_ = side_ = {};
    for (const Socket& socket : sample.closed_or_none()) {
      if (input.gap && socket.is_client()) follow_closed(socket, input);
    }
    for (const Socket& socket : sample.open) {
      if (socket.is_client()) follow_open(socket, input);
    }
    memory_.end_sample([&](const Client& client) { follow_missing(client, sample.closed.has_value()); });
    sample_before_last_ = input.gap ? std::optional(input.now - *input.gap) : std::nullopt;

    const auto raise = [&](Signal signal) {
      signal.span = input.gap.value_or(0s);
      if (signal.count > 0) found.raise(signal);
    };
    raise({.cause = Cause::transferring, .count = main_.transfers + side_.transfers});
    if (!input.listening) return;
    raise({.cause = Cause::answers, .count = main_.answers});
    raise({.cause = Cause::cleared, .count = main_.cleared});
    raise({.cause = Cause::vanished, .count = main_.vanished});
    raise({.cause = Cause::streams, .count = main_.streams});
    raise({.cause = Cause::side_answers, .count = side_.answers + side_.cleared});
  }

 private:
  using Phase = Socket::Phase;

  struct Client {
    uint64_t read = 0, written = 0, acknowledged = 0;
    uint64_t answered = 0;  // `read` when the socket last wrote
    bool holds_request = false;
    bool in_progress = false;   // the app has read that request, and the client still waits
    int samples_abandoned = 0;  // since the client closed its end
    bool keepalive = false, on_side_port = false;
  };

  struct Tally {
    int answers = 0, cleared = 0, vanished = 0, streams = 0, transfers = 0;
  };

  Tally& tally_of(const Socket& socket) { return socket.role == Socket::Role::side_client ? side_ : main_; }

  void follow_open(const Socket& socket, const SourceInput& input) {
    const auto* before = memory_.recall(socket.id);
    const Client past = before != nullptr ? before->facts : Client{};
    Client client{.read = socket.read(),
                  .written = socket.written,
                  .acknowledged = socket.written - socket.unacknowledged,
                  .answered = past.answered,
                  .holds_request = socket.holds_request(),
                  .samples_abandoned = past.samples_abandoned + (socket.phase == Phase::half_closed ? 1 : 0),
                  .keepalive = socket.keepalive,
                  .on_side_port = socket.role == Socket::Role::side_client};
    Tally& tally = tally_of(socket);
    const bool open = socket.phase == Phase::open;
    client.in_progress = client.holds_request && socket.unread == 0 && open;
    if (!input.gap) {
      const bool owes_answer = client.holds_request || socket.since_received == socket.since_sent;
      client.answered = owes_answer ? 0 : client.read;
      return memory_.keep(socket.id, client);
    }
    // A heartbeat is small, and is sent at once. A download has unsent bytes, and its client keeps reading.
    const bool downloading =
        before != nullptr && socket.unsent > 0 && client.acknowledged > past.acknowledged;
    if (client.written > past.written) {
      if (client.read > past.answered || downloading) {
        ++tally.answers;
      } else if (open && client.read > 0 && socket.since_received <= input.since_pass + kernel_tick) {
        ++tally.streams;  // only if requested since the last pass: an older stream may be a heartbeat
      }
      client.answered = client.read;
    }
    const bool uploading = past.read > past.answered && client.read > past.read;
    if (uploading || (downloading && open)) ++tally.transfers;
    memory_.keep(socket.id, client);
  }

  void follow_closed(const Socket& socket, const SourceInput& input) {
    const auto* before = memory_.recall(socket.id);
    const Client past = before != nullptr ? before->facts : Client{};
    Tally& tally = tally_of(socket);
    if (socket.written > past.written && socket.received > past.answered) {
      if (before != nullptr || socket.since_sent <= input.now - first_sample_ + kernel_tick) ++tally.answers;
      return;
    }
    // An event loop whose handlers hang still closes a socket as soon as its client leaves. Only a close two
    // samples later shows work on a backlog. A connection that its client reset leaves the samples at once,
    // but is reported only when the app closes it. It has no acknowledgement later than its request.
    const bool was_reset =
        socket.received > 0 && socket.since_acknowledged + kernel_tick >= socket.since_received;
    const bool missed_twice =
        before != nullptr
            ? before->samples_missing >= 2
            : sample_before_last_ && socket.since_received > input.now - *sample_before_last_ + kernel_tick;
    const bool unanswered = before != nullptr ? past.holds_request : socket.written == 0;
    if (unanswered && (past.samples_abandoned >= 2 || (was_reset && missed_twice))) ++tally.cleared;
  }

  void follow_missing(const Client& client, bool closes_are_reported) {
    Tally& tally = client.on_side_port ? side_ : main_;
    // A write to a client that has left causes a reset, which removes the socket from the samples, perhaps a
    // minute before the app closes it. A keepalive probe causes a reset too, so such a socket does not count.
    if (client.holds_request && client.samples_abandoned > 0 && !client.keepalive) ++tally.vanished;
    // Without close reports, assume that the app closed it.
    if (!closes_are_reported && client.holds_request) ++tally.cleared;
    // It was probably answered. Until its close report shows that, it is only a sign of life.
    if (client.in_progress) ++tally.transfers;
  }

  SocketMemory<Client> memory_;
  Tally main_, side_;  // app.url's port, and the others
  Time first_sample_;
  std::optional<Time> sample_before_last_;
};

}  // namespace

Source client_traffic() { return on_each_sample<ClientTraffic>(); }

}  // namespace stillalive
