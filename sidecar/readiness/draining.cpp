#include "readiness/draining.hpp"

#include <algorithm>

namespace stillalive {
namespace {

// Room at the peers, or its lack, must last longer than one poll, so that no single sample decides.
constexpr Duration confirmation = 1500ms;

// Peers on crowded nodes miss a poll now and then.
constexpr Duration tolerated_silence = 3s;

// The kubelet has probably not noticed a shorter drain, so the pod may turn ready at once after it.
constexpr Duration shortest_real_drain = 5s;

constexpr Duration first_backoff = 10s;
constexpr Duration longest_backoff = 80s;
constexpr Duration backoff_memory = 5min;

bool confirmed(const std::optional<Time>& since, Time now) { return since && now - *since >= confirmation; }

bool has_room(const PeerPoll& poll) {
  const auto takes_load = [](const PeerReport& peer) { return peer.healthy && peer.ready; };
  return !poll.reports.empty() && 2 * std::ranges::count_if(poll.reports, takes_load) >= poll.asked;
}

bool any_ready(const PeerPoll& poll) { return std::ranges::any_of(poll.reports, &PeerReport::ready); }

}  // namespace

Duration Draining::Backoff::next(Time now) {
  if (now - last_needed > backoff_memory) span = {};
  last_needed = now;
  return span = std::clamp(2 * span, first_backoff, longest_backoff);
}

// Up to a quarter more, so that pods that left together do not come back together.
Duration Draining::jittered(Duration span) { return span + span * static_cast<int>(random_() % 256) / 1024; }

DrainDecision Draining::decide(const Load& load, const std::optional<PeerPoll>& latest, Time now) {
  DrainDecision decision;
  if (load.healthy) {
    decision = when_healthy(latest, now);
  } else if (!load.busy || !load.was_ready) {
    room_since_ = full_since_ = gave_way_at_ = resting_until_ = std::nullopt;
  } else if (latest) {
    decision = when_busy(*latest, now);
  } else {
    decision = {last_.ready, last_.ready ? "staying ready while the peers are asked"
                                         : "draining while the peers are asked"};
  }
  if (!load.busy) last_heard_.reset();
  return last_ = decision;
}

void Draining::watch_room(const PeerPoll& poll, Time now) {
  const bool room = has_room(poll);
  (room ? full_since_ : room_since_).reset();
  auto& since = room ? room_since_ : full_since_;
  since = since.value_or(now);

  if (gave_way_at_ && (confirmed(full_since_, now) || !any_ready(poll))) {
    // The peers could not carry this pod's load. Turn ready, and wait longer before the next drain.
    distrust_until_ = now + jittered(distrust_.next(now));
    gave_way_at_ = resting_until_ = std::nullopt;
  }
}

DrainDecision Draining::when_healthy(const std::optional<PeerPoll>& latest, Time now) {
  if (gave_way_at_ && latest) watch_room(*latest, now);
  if (gave_way_at_ && !resting_until_) {
    const bool rests = now - *gave_way_at_ >= shortest_real_drain;
    resting_until_ = now + (rests ? jittered(rest_.next(now)) : 0s);
  }
  if (resting_until_ > now) return {false, "resting: it was flooded a moment ago, and the peers have room"};
  room_since_ = full_since_ = gave_way_at_ = resting_until_ = std::nullopt;
  return {true, {}};
}

DrainDecision Draining::when_busy(const PeerPoll& poll, Time now) {
  if (!poll.reports.empty()) {
    last_heard_ = now;
  } else if (last_heard_ && now - *last_heard_ < tolerated_silence) {
    return last_;
  }
  watch_room(poll, now);
  if (!poll.resolved) return {false, "plain draining: the peers' name does not resolve"};
  if (poll.asked == 0) return {true, "staying ready: this is the only replica"};
  if (poll.reports.empty()) return {false, "plain draining: no peer answers"};

  if (!gave_way_at_ && confirmed(room_since_, now) && now >= distrust_until_) gave_way_at_ = now;
  if (gave_way_at_) return {false, "draining: the peers have room"};
  return {true, room_since_ ? "staying ready until the peers' room proves lasting"
                            : "staying ready: the peers have no room"};
}

}  // namespace stillalive
