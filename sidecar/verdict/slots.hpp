#pragma once

#include "verdict/observation.hpp"
#include "verdict/traffic.hpp"

namespace stillalive {

// Finds requests that the app counts as in flight although no connection could hold them.
class SlotLedger {
 public:
  enum class Finding { none, explained, leaked };

  Finding read(const SlotReading& reading, const Traffic& traffic) {
    if (!reading.in_flight) return Finding::none;
    // Many apps count the scrape. Only a reading of zero shows that this one does not.
    if (*reading.in_flight < 1) counts_scrape_ = false;
    const double held = *reading.in_flight - (counts_scrape_ ? 1 : 0);
    if (held < 1) return Finding::none;
    // An idle connection may be a WebSocket, which holds one slot.
    const bool any_number = traffic.backlog.waiting + traffic.backlog.abandoned > 0 ||
                            (reading.multiplexed && traffic.clients > 0);
    return any_number || held - reading.own_requests - traffic.clients < 1 ? Finding::explained
                                                                           : Finding::leaked;
  }

 private:
  bool counts_scrape_ = true;
};

}  // namespace stillalive
