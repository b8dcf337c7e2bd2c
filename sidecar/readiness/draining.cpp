#include "readiness/draining.hpp"

#include <algorithm>

namespace stillalive {
namespace {

// Longer than one poll, so that neither one unlucky sample nor two pods that turn busy together decide.
constexpr Duration confirmation = 1500ms;

// Peers on crowded nodes miss a poll now and then.
constexpr Duration tolerated_silence = 3s;

// A shorter drain has probably gone unnoticed by the kubelet, and resting after it would only cause one.
constexpr Duration shortest_real_drain = 5s;

constexpr Duration first_backoff = 10s;
constexpr Duration longest_backoff = 80s;
constexpr Duration backoff_memory = 5min;

// Longer than the healthy part of a cycle of draining and filling, so that one overload is one episode.
constexpr Duration overload_memory = 1min;

// Draining that works hides the waste that called for it, so the need is put to the test this seldom.
constexpr Duration waste_memory = 5min;

// Clients that leave before the lag reaches this leave too soon for pods to take turns.
constexpr Duration short_patience = 12s;

int64_t size(Backlog backlog) { return int64_t{backlog.waiting} + backlog.abandoned; }

bool abandoned_one_in(int count, Backlog backlog) {
  return backlog.abandoned >= 3 && backlog.abandoned >= size(backlog) / count;
}

bool within(Duration span, const std::optional<Time>& then, Time now) { return then && now - *then < span; }
bool confirmed(const std::optional<Time>& since, Time now) { return since && now - *since >= confirmation; }

bool has_room(const PeerPoll& poll) {
  const auto takes_load = [](const PeerReport& peer) { return peer.healthy && peer.ready; };
  return !poll.reports.empty() && 2 * std::ranges::count_if(poll.reports, takes_load) >= poll.asked;
}

bool any_ready(const PeerPoll& poll) { return std::ranges::any_of(poll.reports, &PeerReport::ready); }

// The pod with the longest backlog has the least to offer, so it is the one that stays and takes the excess.
bool another_stays(const PeerPoll& poll, Backlog own) {
  return std::ranges::any_of(
      poll.reports, [&](const PeerReport& peer) { return peer.ready && size(peer.backlog) > size(own); });
}

}  // namespace

Duration Draining::Backoff::next(Time now) {
  if (now - last_needed > backoff_memory) span = {};
  last_needed = now;
  return span = std::clamp(2 * span, first_backoff, longest_backoff);
}

Draining::Draining(uint64_t seed) : random_(seed) {}

// Up to a quarter more, so that pods that left together do not come back together.
Duration Draining::jittered(Duration span) { return span + span * static_cast<int>(random_() % 256) / 1024; }

DrainDecision Draining::decide(const Load& load, const std::optional<PeerPoll>& latest, Time now) {
  watch_waste(load, now);
  DrainDecision decision;
  if (load.healthy) {
    decision = when_healthy(latest, now);
  } else if (!load.busy || !load.was_ready) {
    room_since_ = full_since_ = gave_way_at_ = resting_until_ = std::nullopt;
  } else if (latest) {
    decision = when_busy(load, *latest, now);
  } else {
    decision = {last_.ready, last_.ready ? "staying ready while the peers are asked"
                                         : "draining while the peers are asked"};
  }
  if (!load.busy) last_heard_.reset();
  return last_ = decision;
}

bool Draining::wants_peers() const { return gave_way_at_.has_value(); }

void Draining::watch_waste(const Load& load, Time now) {
  if (!within(overload_memory, last_busy_, now) || !within(waste_memory, last_waste_, now)) {
    shedding_ = Shedding::no;
  }
  if (!load.busy) {
    worst_lag_ = {};
    taking_turn_ = false;
    return;
  }
  last_busy_ = now;
  if (const auto length = size(load.backlog); length != backlog_) {
    shrinking_ = length < backlog_;
    backlog_ = length;
  }
  worst_lag_ = std::max(worst_lag_, load.lag);

  // A busy loop may starve new connections while it serves open ones at full speed. Its work is not wasted,
  // and leaving the Service would take none of it away. A stray answer or two does not count.
  if (load.kept_alive_answers > load.backlog.waiting / 50) last_useful_ = now;
  if (within(3s, last_useful_, now) || !abandoned_one_in(10, load.backlog)) return;

  last_waste_ = now;
  if (shedding_ == Shedding::freely) return;
  if (worst_lag_ < short_patience) {
    shedding_ = Shedding::freely;
    wasteful_backlog_ = backlog_;
  } else if (abandoned_one_in(4, load.backlog)) {
    shedding_ = Shedding::in_turns;
  }
}

void Draining::watch_room(const PeerPoll& poll, Time now) {
  const bool room = has_room(poll);
  (room ? full_since_ : room_since_).reset();
  auto& since = room ? room_since_ : full_since_;
  since = since.value_or(now);

  if (gave_way_at_ && (confirmed(full_since_, now) || !any_ready(poll))) {
    // The room did not last once this pod's load moved there, so the next sight of room is believed later.
    distrust_until_ = now + jittered(distrust_.next(now));
    gave_way_at_ = resting_until_ = std::nullopt;
  }
}

DrainDecision Draining::when_healthy(const std::optional<PeerPoll>& latest, Time now) {
  if (gave_way_at_ && latest) watch_room(*latest, now);
  if (gave_way_at_ && !resting_until_) {
    const bool rests = now - *gave_way_at_ >= shortest_real_drain && shedding_ != Shedding::freely;
    resting_until_ = now + (rests ? jittered(rest_.next(now)) : 0s);
  }
  if (resting_until_ > now) return {false, "resting: it was flooded a moment ago, and the peers have room"};
  room_since_ = full_since_ = gave_way_at_ = resting_until_ = std::nullopt;
  return {true, {}};
}

DrainDecision Draining::when_busy(const Load& load, const PeerPoll& poll, Time now) {
  if (!poll.reports.empty()) {
    last_heard_ = now;
  } else if (within(tolerated_silence, last_heard_, now)) {
    return last_;
  }
  watch_room(poll, now);
  if (!poll.resolved) return {false, "plain draining: the peers' name does not resolve"};
  if (poll.asked == 0) return {true, "staying ready: this is the only replica"};
  if (poll.reports.empty()) return {false, "plain draining: no peer answers"};

  if (!gave_way_at_ && confirmed(room_since_, now) && now >= distrust_until_) gave_way_at_ = now;
  if (gave_way_at_) return {false, "draining: the peers have room"};

  switch (shedding_) {
    case Shedding::no: break;
    case Shedding::freely:
      // Traffic takes seconds to come back, and the app would sit idle meanwhile.
      if (shrinking_ && backlog_ < wasteful_backlog_ / 6)
        return {true, "returning: the backlog is nearly gone"};
      return {false, "draining: clients give up before they are answered"};
    case Shedding::in_turns:
      taking_turn_ = any_ready(poll) && (taking_turn_ || another_stays(poll, load.backlog));
      if (taking_turn_) return {false, "draining in turn: clients give up, and another replica stays"};
      break;
  }
  return {true, room_since_ ? "staying ready until the peers' room proves lasting"
                            : "staying ready: the peers have no room"};
}

}  // namespace stillalive
