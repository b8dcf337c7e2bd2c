#include "serve/departures.hpp"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

namespace stillalive {
namespace {

constexpr int most_closed_at_once = 1024;  // in each time_to_take; each may cost 4 KiB

bool is_delivered(const Descriptor& socket) {
  int unacknowledged = 0;
  ::ioctl(socket.get(), SIOCOUTQ, &unacknowledged);
  return unacknowledged == 0;
}

}  // namespace

void Departures::add(Descriptor socket, bool is_light, Time now) {
  // Keeping a socket open adds a tenth to the cost of a probe, so a limited number of light ones are closed
  // at once.
  if (now >= period_ends_) {
    period_ends_ = now + time_to_take;
    closed_at_once_ = 0;
  }
  if (is_light && closed_at_once_ < most_closed_at_once) {
    ++closed_at_once_;
    return;
  }
  // It fails if the caller has reset the connection, and then the kernel holds nothing.
  if (::shutdown(socket.get(), SHUT_WR) != 0) return;
  sweep(now);
  waiting_.push_back({std::move(socket), now + time_to_take});
}

void Departures::sweep(Time now) {
  while (deadline() <= now) drop_oldest();
  while (!waiting_.empty() && is_delivered(waiting_.front().socket)) waiting_.pop_front();
}

void Departures::drop_oldest() {
  const Descriptor& socket = waiting_.front().socket;
  const linger reset{.l_onoff = 1, .l_linger = 0};
  if (!is_delivered(socket)) ::setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
  waiting_.pop_front();
}

}  // namespace stillalive
