#pragma once

#include "world.hpp"

namespace stillalive {

// Ways in which a caller can harm an app. The kubelet's probes cause none of them.
struct Habits {
  bool minds_empty_connections = false;  // an empty connection hangs it
  bool minds_early_requests = false;     // so does one before the author's initial delay
  bool minds_held_requests = false;      // a lost request holds its one worker until the caller leaves
  bool drops_left_requests = false;      // as Node does
  bool admits_only_the_node = false;

  static Habits draw(Dice& dice) {
    return {dice.one_in(2), dice.one_in(2), dice.one_in(3), dice.one_in(2), dice.one_in(5)};
  }
};

struct Sent {
  Time asked;
  Route::Fate fate;
};

// One run of the app.
class App {
 public:
  App(Habits habits, Time began) : habits_(habits), began_(began) {}

  Route::Fate ask(const Route& route, Duration initial_delay, bool is_from_node, Time now) {
    is_wedged_ |= habits_.minds_early_requests && now < began_ + initial_delay;
    if (is_wedged_ || (habits_.minds_held_requests && is_held)) return {Time::max(), Answer::Kind::fail};
    if (habits_.admits_only_the_node && !is_from_node) return {now + 1ms, Answer::Kind::fail};
    return route.fate(now);
  }
  void leave(Route::Fate& fate, Time now) const {
    if (habits_.drops_left_requests || habits_.minds_held_requests) fate = {now + 1ms, Answer::Kind::dropped};
  }
  void connect_and_close() { is_wedged_ |= habits_.minds_empty_connections; }

  Time began() const { return began_; }
  bool is_wedged() const { return is_wedged_; }
  bool is_held = false;  // by a lost request, past the time at which the kubelet would have left it

 private:
  Habits habits_;
  Time began_;
  bool is_wedged_ = false;
};

}  // namespace stillalive
