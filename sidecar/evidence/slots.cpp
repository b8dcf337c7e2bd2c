// Requests that the app counts as in flight although no connection could hold them.

#include "evidence/clients.hpp"
#include "evidence/source.hpp"

namespace stillalive {
namespace {

class Slots {
 public:
  // The last reading stands until the next, and a signal's span is its age.
  void operator()(const Sight& sight, Signals& signals) {
    if (sight.seen.slots && sight.seen.sockets) {
      standing_ = read(*sight.seen.slots, count_clients(*sight.seen.sockets));
      read_at_ = sight.now;
    }
    if (!standing_) return;
    standing_->span = sight.now - read_at_;
    signals.push_back(*standing_);
  }

 private:
  std::optional<Signal> read(const SlotReading& reading, const Clients& clients) {
    if (!reading.in_flight) return Signal{.cause = "slots_unread"};
    // Many apps count the scrape. Only a reading of zero shows that this one does not.
    if (*reading.in_flight < 1) counts_scrape_ = false;
    const double held = *reading.in_flight - (counts_scrape_ ? 1 : 0);
    // An idle connection may be a WebSocket, which holds one slot.
    const bool any_number = clients.backlog.waiting + clients.backlog.abandoned > 0 ||
                            (reading.multiplexed && clients.connections > 0);
    if (any_number || held - reading.own_requests - clients.connections < 1) return std::nullopt;
    return Signal{.cause = "slots_leaked"};
  }

  bool counts_scrape_ = true;
  std::optional<Signal> standing_;
  Time read_at_;
};

const Enlist slots{Slots()};

}  // namespace
}  // namespace stillalive
