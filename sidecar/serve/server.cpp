#include "serve/server.hpp"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <span>
#include <system_error>
#include <thread>

namespace stillalive {
namespace {

using Needs = Caller::Needs;

constexpr size_t most_callers = 320;  // a fifth of them are kept for departures_
constexpr size_t spare_descriptors = 4;
constexpr size_t descriptors_for_watching = 32;

size_t room_for_callers() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<size_t>(limit.rlim_cur - std::min(limit.rlim_cur, descriptors_for_watching), 5,
                            most_callers);
}

// The caller waits for the watching thread, and not for its socket.
bool awaits_watcher(Needs needs) { return needs == Needs::readiness || needs == Needs::stacks; }

uint32_t events_for(Needs needs) {
  // epoll always reports a hang-up. EPOLLONESHOT keeps it from repeating that for a caller that awaits the
  // watcher.
  return needs == Needs::input ? EPOLLIN : needs == Needs::output_room ? EPOLLOUT : EPOLLONESHOT;
}

int milliseconds_until(Time deadline) {
  if (deadline == Time::max()) return -1;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  return static_cast<int>(std::max<int64_t>(0, left.count()));
}

}  // namespace

Server::Server(int listener, SharedState& shared, RedirectProofs& proofs, PreStop& prestop,
               std::function<void()> ask_app, std::atomic<uint64_t>& accepted)
    : listener_(listener),
      poller_(::epoll_create1(EPOLL_CLOEXEC)),
      wakeup_(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)),
      shared_(shared),
      prestop_(prestop),
      routes_(shared, proofs),
      ask_app_(std::move(ask_app)),
      accepted_(accepted) {
  if (!poller_ || !wakeup_ || !watch(EPOLL_CTL_ADD, listener_, EPOLLIN) ||
      !watch(EPOLL_CTL_ADD, wakeup_.get(), EPOLLIN)) {
    throw std::system_error(errno, std::generic_category(), "epoll");
  }
  keep_spares();
}

bool Server::watch(int operation, int descriptor, uint32_t events) const {
  epoll_event event{.events = events, .data = {.fd = descriptor}};
  return ::epoll_ctl(poller_.get(), operation, descriptor, &event) == 0;
}

void Server::run() {
  for (std::array<epoll_event, 64> events;;) {
    const int count = ::epoll_wait(poller_.get(), events.data(), events.size(),
                                   milliseconds_until(std::min(first_deadline_, departures_.deadline())));
    for (const epoll_event& event : std::span(events).first(static_cast<size_t>(std::max(count, 0)))) {
      if (event.data.fd == listener_) {
        // Accept up to as many connections as there are events, so that busy callers cannot keep a probe in
        // the queue.
        for (int taken = 0; taken < count && accept();) ++taken;
      } else if (event.data.fd == wakeup_.get()) {
        resume_waiting();
      } else {
        advance(event.data.fd);
      }
    }
    const Time now = Clock::now();
    if (first_deadline_ != Time::max()) expire(now);
    if (departures_.deadline() <= now) departures_.sweep(now);
  }
}

void Server::notify() const { ::eventfd_write(wakeup_.get(), 1); }

bool Server::accept() {
  Descriptor socket(::accept4(listener_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!socket) {
    // Out of descriptors. If none can be freed there are no callers, so the pause delays nobody.
    if (errno != EAGAIN && errno != ECONNABORTED && !free_a_descriptor()) std::this_thread::sleep_for(20ms);
    return false;
  }
  ++accepted_;
  serve_new(Caller(std::move(socket), Clock::now()));
  keep_spares();
  return true;
}

void Server::serve_new(Caller caller) {
  const Needs needs = caller.advance(routes_, prestop_, shared_);
  if (needs == Needs::nothing) return close(caller);
  for (const size_t room = room_for_callers() * 4 / 5; visits_.size() >= room;) evict();
  const int socket = caller.socket();
  await(visits_.emplace(socket, Visit{std::move(caller)}).first->second, needs);
}

void Server::keep_spares() {
  while (spares_.size() < spare_descriptors) {
    Descriptor spare(::fcntl(listener_, F_DUPFD_CLOEXEC, 0));
    if (!spare) return;
    spares_.push_back(std::move(spare));
  }
}

bool Server::free_a_descriptor() {
  if (departures_.size() > 0) {
    departures_.drop_oldest();
  } else if (!visits_.empty()) {
    evict();
  } else if (!spares_.empty()) {
    spares_.pop_back();
  } else {
    return false;
  }
  return true;
}

// Drops the caller that has been quiet longest. Those that await the watcher are dropped last.
void Server::evict() {
  dismiss(std::ranges::min_element(visits_, {}, [](const auto& entry) {
            return std::pair(awaits_watcher(entry.second.awaited), entry.second.last_active);
          })->first);
}

void Server::dismiss(int socket) {
  watch(EPOLL_CTL_DEL, socket, 0);
  close(visits_.extract(socket).mapped().caller);
}

void Server::close(Caller& caller) {
  departures_.add(caller.leave(), caller.is_light(), Clock::now());
  while (departures_.size() > 1 && departures_.size() > room_for_callers() / 5) departures_.drop_oldest();
}

// Since epoll reported the socket, it may have been closed or reused. Advancing the wrong caller is harmless.
void Server::advance(int socket) {
  const auto found = visits_.find(socket);
  if (found != visits_.end()) await(found->second, found->second.caller.advance(routes_, prestop_, shared_));
}

void Server::await(Visit& visit, Needs needs) {
  const int socket = visit.caller.socket();
  const Needs before = std::exchange(visit.awaited, needs);
  const int operation = before == Needs::nothing ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;
  if (needs == Needs::nothing || (needs != before && !watch(operation, socket, events_for(needs)))) {
    return dismiss(socket);
  }
  if (needs == Needs::readiness) ask_app_();
  visit.last_active = ++activity_;
  first_deadline_ = std::min(first_deadline_, visit.caller.deadline());
}

void Server::resume_waiting() {
  eventfd_t wakeups = 0;
  ::eventfd_read(wakeup_.get(), &wakeups);
  for (auto next = visits_.begin(); next != visits_.end();) {
    const auto& [socket, visit] = *next++;
    if (awaits_watcher(visit.awaited)) advance(socket);
  }
}

void Server::expire(Time now) {
  if (now < first_deadline_ && !visits_.empty()) return;
  first_deadline_ = Time::max();
  for (auto next = visits_.begin(); next != visits_.end();) {
    const auto entry = next++;
    const Visit& visit = entry->second;
    if (now < visit.caller.deadline()) {
      first_deadline_ = std::min(first_deadline_, visit.caller.deadline());
    } else if (awaits_watcher(visit.awaited)) {
      advance(entry->first);
    } else {
      dismiss(entry->first);
    }
  }
}

}  // namespace stillalive
