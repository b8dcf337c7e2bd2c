#include "evidence/requests.hpp"

namespace stillalive {
namespace {

constexpr uint64_t shortest_request = 25;  // bytes; a pong or an HTTP/2 acknowledgement is shorter
constexpr uint32_t most_answers = 64;      // that one connection adds to one sample

void add_answers(uint32_t count, Duration longest_wait, Requests& requests) {
  count = std::clamp(count, 1U, most_answers);
  requests.answered += static_cast<int>(count);
  requests.answered_old += longest_wait >= old_age ? 1 : 0;
  requests.waits.push_back(longest_wait);
  requests.waits.insert(requests.waits.end(), count - 1, 0s);
}

}  // namespace

Requests RequestFollower::follow(const SocketSample& sample, std::optional<Duration> gap,
                                 std::optional<Duration> health_wait) {
  if (!gap) memory_ = {};
  find_second_sign(sample, health_wait);
  Requests requests{.complete = gap && sample.closed && !sample.deaf};
  for (const Socket& socket : sample.open) {
    if (socket.is_client()) follow_open(socket, gap, requests);
  }
  if (requests.complete) {
    for (const Socket& socket : *sample.closed) {
      if (socket.is_client()) follow_closed(socket, requests);
    }
  }
  memory_.end_sample([&](const Connection& last) {
    if (last.age) requests.waits.push_back(*last.age + *gap / 2);
  });
  return requests;
}

void RequestFollower::find_second_sign(const SocketSample& sample, std::optional<Duration> health_wait) {
  const auto note_port = [this](const Socket& socket) {
    if (socket.is_client() && socket.received > 0 && socket.written > 0) answering_ports_.insert(socket.port);
  };
  std::ranges::for_each(sample.open, note_port);
  std::ranges::for_each(sample.closed_or_none(), note_port);
  health_is_answered_ |= health_wait.has_value();
  surest_wait_ = health_wait.value_or(0s);
  for (const Socket& socket : sample.open) {
    const bool is_first = socket.received > 0 && socket.written == 0 && is_on_answering_port(socket);
    if (socket.is_client() && (socket.awaits_reading() || is_first))
      surest_wait_ = std::max(surest_wait_, socket.since_received);
  }
}

bool RequestFollower::is_on_answering_port(const Socket& socket) const {
  return (health_is_answered_ && socket.role == Socket::Role::client) ||
         answering_ports_.contains(socket.port);
}

bool RequestFollower::counts(const Socket& socket) const {
  return socket.unread > 0 ||
         (is_on_answering_port(socket) && (socket.written == 0 || socket.since_received <= surest_wait_ * 2));
}

void RequestFollower::follow_open(const Socket& socket, std::optional<Duration> gap, Requests& requests) {
  const auto* before = memory_.recall(socket.id);
  const Connection past = before != nullptr ? before->facts : Connection{};
  const bool open = socket.phase == Socket::Phase::open, holds = socket.holds_request();
  const bool wrote = gap && socket.written > past.written, has_read = socket.read() > past.read;
  const bool is_pong = before != nullptr && has_read && socket.read() - past.read < shortest_request;
  const bool is_upload = open && past.read > 0 && has_read && !wrote && (past.age || past.is_streaming);
  Connection next{.read = socket.read(), .written = socket.written, .exchanges = socket.exchanges};
  next.is_streaming = holds && (is_pong || is_upload || (past.is_streaming && !wrote));

  next.is_unread = socket.unread > 0;
  // Reading old data counts as work on a backlog, since the data may need no answer.
  if (past.is_unread && past.age >= old_age && has_read) ++requests.answered_old;
  if (is_upload && !is_pong) {
    ++requests.answered;
    requests.answered_old += socket.written == 0 ? 1 : 0;
  } else if (wrote && !next.is_streaming && (has_read || past.age)) {
    // Of the requests between two samples only the last can be timed, and only if no new one has arrived.
    const Duration wait = past.age ? *past.age + *gap - std::min(*gap, socket.since_sent)
                          : holds  ? 0s
                                   : std::min(*gap, socket.since_received - socket.since_sent);
    add_answers(socket.exchanges - past.exchanges, wait, requests);
  }
  const bool waits = holds && !next.is_streaming && socket.phase != Socket::Phase::closing;
  requests.connections += socket.phase != Socket::Phase::closing ? 1 : 0;
  requests.has_old_guess |= waits && !counts(socket) && socket.since_received >= old_age;
  if (waits && counts(socket)) {
    next.age = socket.since_received;
    requests.waiting.push_back({.age = *next.age,
                                .queued = socket.queued,
                                .unread = socket.unread > 0,
                                .abandoned = !open,
                                .turned_old = next.age >= old_age && (past.age < old_age || wrote)});
  }
  memory_.keep(socket.id, next);
}

void RequestFollower::follow_closed(const Socket& socket, Requests& requests) {
  const auto* before = memory_.recall(socket.id);
  const Connection past = before != nullptr ? before->facts : Connection{};
  if (past.is_streaming || (!past.age && socket.received <= past.read)) return;
  if (!past.age && socket.written == past.written && !counts(socket)) return;
  const size_t waits_before = requests.waits.size();
  const bool wrote = socket.written > past.written;
  const Duration wait =
      socket.since_received - (wrote ? std::min(socket.since_sent, socket.since_received) : 0s);
  // Go and others end a handler when its client leaves, and write an error that nobody reads.
  const bool is_unread_error =
      wait >= old_age && socket.unacknowledged > 0 && socket.since_acknowledged - socket.since_sent < old_age;
  if (wrote && !is_unread_error) {
    add_answers(socket.exchanges - past.exchanges, wait, requests);
  } else {
    requests.waits.push_back(wait);
    requests.left_unseen += wait >= old_age && past.age < old_age ? 1 : 0;
  }
  // Its wait was already counted, at the first sample from which it was missing.
  if (past.age && before->samples_missing > 0) requests.waits.resize(waits_before);
}

}  // namespace stillalive
