#pragma once

#include <algorithm>
#include <vector>

#include "evidence/observation.hpp"

namespace stillalive {

// Tracks the open requests to one route, and decides which of their results count. Does no I/O.
class RequestLog {
 public:
  struct Request {
    Time asked;               // no two are the same
    bool stays_open = false;  // past its timeout, for a late pass
    bool is_left = false;     // half-closed, as the kubelet would have hung up
    bool is_read = false;
    bool is_outdated = false;  // made before the present listener appeared
  };

  void add(const Request& request) {
    open_.push_back(request);
    last_asked_ = request.asked;
  }
  void leave(Time asked);
  void note_read(Time asked);
  void drop(Time asked);
  // Returns the answer to report, or nothing if it does not count. A pass also ends all older requests. So
  // does an error, unless `only_passes_overtake`: a proxy can fail one request while an older one still runs.
  std::optional<Answer> end(Time asked, Answer answer, bool only_passes_overtake);
  void note_new_listener();
  void ask_again_soon() { last_asked_ = {}; }

  const std::vector<Request>& open() const { return open_; }  // oldest first
  bool has(Time asked) const { return std::ranges::count(open_, asked, &Request::asked) > 0; }
  Time last_asked() const { return last_asked_; }
  // The last request never reached the app.
  bool was_undelivered() const { return was_undelivered_; }
  // The age of the oldest request that has had no answer, open or not.
  std::optional<Duration> waited(Time now) const;
  // How long the last request took, or the oldest open one has waited if longer. Nothing without an answer.
  std::optional<Duration> latency(Time now) const;
  // The age of the oldest open request that was made after the last one that the app read.
  Duration unread_for(Time now) const;

 private:
  std::vector<Request>::iterator find(Time asked) { return std::ranges::find(open_, asked, &Request::asked); }

  std::vector<Request> open_;
  Time last_asked_, last_read_;  // when those requests were made
  std::optional<Time> unanswered_since_;
  std::optional<Duration> last_took_;
  bool was_undelivered_ = false;
};

}  // namespace stillalive
