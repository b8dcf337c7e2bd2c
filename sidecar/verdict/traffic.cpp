#include "verdict/traffic.hpp"

#include <algorithm>
#include <utility>

namespace stillalive {
namespace {

using Role = Socket::Role;
using Phase = Socket::Phase;

// The kernel's times are in ticks of up to 10 ms.
constexpr Duration tick = 10ms;
constexpr Duration longest_delayed_ack = 250ms;

// On a loaded node, the report of a close can trail the socket's going by seconds.
constexpr int samples_remembered = 6;

bool holds_request(const Socket& socket) {
  return socket.unread > 0 ||
         (socket.received > 0 && (socket.written == 0 || socket.since_received < socket.since_sent));
}

bool awaits_reply(const Socket& socket, Duration since_answer) {
  if (socket.phase == Phase::connecting) return true;
  if (socket.phase != Phase::open || socket.unread > 0 || socket.since_sent > since_answer + tick)
    return false;
  if (socket.unacknowledged > 0 || socket.received == 0) return true;
  if (socket.since_sent != socket.since_received) return socket.since_sent < socket.since_received;
  // Both in one tick. If a bare acknowledgement followed, the app had spoken last.
  const Duration ack_delay = socket.since_sent - socket.since_acknowledged;
  return ack_delay > tick && ack_delay < longest_delayed_ack;
}

void count_client(const Socket& socket, Traffic& traffic) {
  if (socket.phase == Phase::closing) return;
  ++traffic.clients;
  if (holds_request(socket))
    ++(socket.phase == Phase::open ? traffic.backlog.waiting : traffic.backlog.abandoned);
}

}  // namespace

const TrafficTracker::Known* TrafficTracker::find(uint64_t id) const {
  const auto found = std::ranges::lower_bound(known_, id, {}, &Known::id);
  return found != known_.end() && found->id == id ? &*found : nullptr;
}

TrafficTracker::Known TrafficTracker::follow_client(const Socket& socket, const Known* before,
                                                    Traffic& traffic) const {
  const Known past = before != nullptr ? *before : Known{};
  Known known{.answered = past.answered, .holds_request = holds_request(socket)};
  known.samples_abandoned = past.samples_abandoned + (socket.phase == Phase::peer_closed ? 1 : 0);
  known.in_hand = known.holds_request && socket.unread == 0 && socket.phase == Phase::open;
  if (!traffic.compared) {
    const bool owes_answer = known.holds_request || socket.since_received == socket.since_sent;
    known.answered = owes_answer ? 0 : socket.read();
    return known;
  }
  // A heartbeat is small and leaves at once. A download backs up behind its reader, who keeps taking it.
  const bool downloading =
      before != nullptr && socket.unsent > 0 && socket.written - socket.unacknowledged > past.acknowledged;
  if (socket.written > past.written) {
    const int answers = socket.read() > past.answered || downloading ? 1 : 0;
    traffic.answers += answers;
    if (socket.phase == Phase::open) traffic.kept_alive_answers += answers;
    known.answered = socket.read();
  }
  const bool uploading = past.read > past.answered && socket.read() > past.read;
  if (uploading || (downloading && socket.phase == Phase::open)) traffic.transferring = true;
  return known;
}

void TrafficTracker::note_closed(const Socket& socket, Time now, Traffic& traffic) const {
  const Known* before = find(socket.id);
  const Known past = before != nullptr ? *before : Known{};
  switch (socket.role) {
    case Role::own: return;
    case Role::dependency:
      if (socket.received == 0) traffic.refused_by_dependency = true;
      [[fallthrough]];
    case Role::outbound:
      if (socket.received > past.read && socket.since_received <= traffic.window) traffic.calling_out = true;
      return;
    case Role::client: break;
  }
  if (socket.written > past.written && socket.received > past.answered) {
    if (before != nullptr || socket.since_sent <= now - first_sample_ + tick) ++traffic.answers;
    return;
  }
  // A live loop with dead handlers closes as soon as a client leaves. Closing long after is work on a
  // backlog. A connection that was reset has no last acknowledgement, and shows in no dump.
  const bool was_reset = socket.received > 0 && socket.since_acknowledged + tick >= socket.since_received;
  const bool missed_twice =
      before != nullptr ? past.samples_missing >= 2
                        : sample_before_last_ && socket.since_received > now - *sample_before_last_ + tick;
  const bool unanswered = before != nullptr ? past.holds_request : socket.written == 0;
  if (unanswered && (past.samples_abandoned >= 2 || (was_reset && missed_twice))) ++traffic.cleared;
}

Traffic TrafficTracker::compare(const SocketSample& sample, Time now, Duration since_answer) {
  Traffic traffic{.compared = last_sample_.has_value(), .window = now - last_sample_.value_or(now)};
  if (!traffic.compared) first_sample_ = now;
  if (traffic.compared && sample.closed) {
    for (const Socket& socket : *sample.closed) note_closed(socket, now, traffic);
  }

  std::vector<Known> next;
  next.reserve(sample.open.size());
  std::vector<bool> accounted_for(known_.size());
  int64_t arrivals = 0;
  for (const Socket& socket : sample.open) {
    const Known* before = find(socket.id);
    if (before != nullptr) accounted_for[static_cast<size_t>(before - known_.data())] = true;
    if (socket.queued && before == nullptr) ++arrivals;
    Known known;
    if (socket.role == Role::client) {
      known = follow_client(socket, before, traffic);
      count_client(socket, traffic);
    } else if (socket.role != Role::own) {
      const bool waits = awaits_reply(socket, since_answer);
      const bool is_read = traffic.compared && socket.read() > (before != nullptr ? before->read : 0);
      if (waits && socket.role == Role::dependency) traffic.awaiting_dependency = true;
      if (waits || is_read) traffic.calling_out = true;
    }
    known.id = socket.id;
    known.read = socket.read();
    known.written = socket.written;
    known.acknowledged = socket.written - socket.unacknowledged;
    next.push_back(known);
  }

  if (sample.closed) {
    for (const Socket& socket : *sample.closed) {
      if (const Known* before = find(socket.id))
        accounted_for[static_cast<size_t>(before - known_.data())] = true;
    }
  }
  for (size_t i = 0; i < known_.size(); ++i) {
    Known known = known_[i];
    if (accounted_for[i] || known.samples_missing == samples_remembered) continue;
    if (known.samples_missing++ == 0) {
      if (!sample.closed && known.holds_request) ++traffic.cleared;  // no telling who closed it: doubt
      if (known.in_hand) traffic.transferring = true;  // answered, most likely: the report will say
    }
    next.push_back(known);
  }
  if (request_queued_) {
    traffic.accepted = static_cast<int>(std::max<int64_t>(0, queue_before_ + arrivals - sample.queue_after));
  }

  std::ranges::sort(next, {}, &Known::id);
  known_ = std::move(next);
  sample_before_last_ = std::exchange(last_sample_, now);
  queue_before_ = sample.queue_before;
  request_queued_ = sample.request_queued;
  return traffic;
}

}  // namespace stillalive
