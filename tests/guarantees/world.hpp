#pragma once

#include <random>

#include "evidence/observation.hpp"

// An app and its sockets, drawn at random.
namespace stillalive {

constexpr Time dawn = Time() + 1h;

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  bool one_in(unsigned count) { return engine_() % count == 0; }
  Duration between(Duration least, Duration most) {
    return least + std::chrono::milliseconds(engine_() % static_cast<uint64_t>((most - least) / 1ms + 1));
  }
  template <class Item>
  Item pick(std::initializer_list<Item> items) {
    return *(items.begin() + engine_() % items.size());
  }

 private:
  std::mt19937 engine_;
};

enum class Mood {
  well,
  slow,  // passes, but after the author's timeout
  failing,
  failing_slowly,
  losing,   // requests made now are never answered
  stalled,  // they pass when the spell ends
};

struct Spell {
  Time begin, end;
  Mood mood{};
  Duration latency{};
};

// What a route does with a request, by when it is made.
class Route {
 public:
  void add(Mood mood, Duration length, Duration timeout, Dice& dice) {
    const bool late = mood == Mood::slow || mood == Mood::failing_slowly;
    const Duration latency = late ? timeout + dice.between(10ms, 20s) : dice.between(1ms, timeout - 1ms);
    spells_.push_back({end(), end() + length, mood, latency});
  }
  Time end() const { return spells_.empty() ? dawn : spells_.back().end; }

  struct Fate {
    Time answered;
    Answer::Kind kind;
  };
  Fate fate(Time asked) const {
    const auto found = std::ranges::upper_bound(spells_, asked, {}, &Spell::end);
    const Spell& spell = found == spells_.end() ? spells_.back() : *found;
    const bool fails = spell.mood == Mood::failing || spell.mood == Mood::failing_slowly;
    return {spell.mood == Mood::losing    ? Time::max()
            : spell.mood == Mood::stalled ? std::max(spell.end, asked) + 1ms
                                          : asked + spell.latency,
            fails ? Answer::Kind::fail : Answer::Kind::pass};
  }

  // The longest time between `from` and `to` in which the route was well.
  Duration longest_well(Time from, Time to) const {
    Duration longest{};
    for (const Spell& spell : spells_) {
      if (spell.mood == Mood::well)
        longest = std::max(longest, std::min(spell.end, to) - std::max(spell.begin, from));
    }
    return longest;
  }

  // Whether there was a time this long, between `from` and `to`, in which it was never well for `moment`.
  bool has_failed_for(Duration length, Duration moment, Time from, Time to) const {
    for (Time end = to; end - length >= from; end -= 1s) {
      if (longest_well(end - length, end) <= moment) return true;
    }
    return false;
  }

 private:
  std::vector<Spell> spells_;
};

// Socket evidence that is independent of the routes. Each kind starts and stops at random.
class Noise {
 public:
  struct Allowed {
    bool clients = true;
    bool proofs = true;
    bool new_listeners = true;
  };

  Noise(unsigned seed, Allowed allowed) : dice_(seed), allowed_(allowed), visible_(!dice_.one_in(10)) {}

  void add_to(Observation& seen, bool samples, bool closes, Time now) {
    if (now >= next_change_) {
      for (bool& kind : on_) kind = dice_.one_in(rarity_);
      next_change_ = now + dice_.between(5s, 3min);
    }
    seen.request_read = on_[0];
    seen.unread_for = on_[0] ? 0s : dice_.between(0s, 1min);
    if (seen.liveness.answer && seen.liveness.answer->kind == Answer::Kind::pass)
      seen.failed_connects = lasting_[1] ? ++serial_ : 0;
    seen.process_running = on_[1];
    if (allowed_.proofs) seen.database = on_[2] && on_[3] ? DatabaseHealth::down : DatabaseHealth::up;
    if (samples && visible_) seen.sockets = sample(closes);
  }

  bool visible() const { return visible_; }
  bool replaces_listener() { return allowed_.new_listeners && (lasting_[2] || (on_[4] && dice_.one_in(20))); }

 private:
  using Role = Socket::Role;

  SocketSample sample(bool closes) {
    SocketSample sample{.closed = std::vector<Socket>{}, .deaf = !closes};
    const uint64_t bytes = ++serial_ * 100;
    const auto close = [&](const Socket& socket) {
      if (closes) sample.closed->push_back(socket);
    };
    if (on_[5] && allowed_.clients) close({.id = serial_, .received = 100, .written = 900});
    if (on_[6] && allowed_.clients)
      sample.open.push_back({.id = 1, .received = 100, .written = bytes, .since_received = 1s});
    if (on_[7])
      close({.id = serial_ + 1'000'000, .role = Role::side_client, .received = 100, .written = 900});
    if (on_[8]) sample.open.push_back({.id = 2, .role = Role::dependency, .written = 20, .port = 5432});
    if (on_[9]) sample.open.push_back({.id = 3, .role = Role::outbound, .written = 20, .port = 9200});
    if (on_[10] || lasting_[1])
      close({.id = 4, .role = Role::outbound, .port = 6379, .service = 1, .no_handshake = true});
    if (on_[11] || lasting_[0])
      close({.id = 5, .role = Role::dependency, .port = 5432, .service = 2, .no_handshake = true});
    return sample;
  }

  Dice dice_;
  Allowed allowed_;
  bool visible_;
  unsigned rarity_ = dice_.pick({3U, 4U, 40U});  // much evidence, or hardly any
  std::array<bool, 12> on_{};
  // For good: a dependency that refuses, a neighbour that is refused, a supervisor that replaces listeners.
  std::array<bool, 3> lasting_{dice_.one_in(5), dice_.one_in(5), dice_.one_in(5)};
  Time next_change_;
  uint64_t serial_ = 10;
};

}  // namespace stillalive
