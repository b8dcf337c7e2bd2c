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

constexpr size_t most_callers = 320;  // a fifth of them on their way out
constexpr size_t spare_descriptors = 4;
constexpr size_t left_for_watching = 32;  // descriptors

size_t room_for_callers() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<size_t>(limit.rlim_cur - std::min(limit.rlim_cur, left_for_watching), 5, most_callers);
}

uint32_t events_for(Needs needs) {
  // epoll reports a hang-up unasked, and would do so without end while a probe waits for the app.
  return needs == Needs::input ? EPOLLIN : needs == Needs::output_room ? EPOLLOUT : EPOLLONESHOT;
}

int milliseconds_until(Time deadline) {
  if (deadline == Time::max()) return -1;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  return static_cast<int>(std::max<int64_t>(0, left.count()));
}

}  // namespace

Server::Server(int listener, Noticeboard& board, std::function<void()> ask_app, std::atomic<uint64_t>& turns)
    : listener_(listener),
      poller_(::epoll_create1(EPOLL_CLOEXEC)),
      bell_(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)),
      board_(board),
      routes_(board),
      ask_app_(std::move(ask_app)),
      turns_(turns) {
  if (!poller_ || !bell_ || !watch(EPOLL_CTL_ADD, listener_, EPOLLIN) ||
      !watch(EPOLL_CTL_ADD, bell_.get(), EPOLLIN)) {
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
        // As many as there are other turns, so that busy callers cannot keep a probe in the queue.
        for (int taken = 0; taken < count && accept();) ++taken;
      } else if (event.data.fd == bell_.get()) {
        resume_probes();
      } else {
        advance(event.data.fd);
      }
    }
    const Time now = Clock::now();
    if (first_deadline_ != Time::max()) expire(now);
    if (departures_.deadline() <= now) departures_.sweep(now);
  }
}

void Server::notify() const { ::eventfd_write(bell_.get(), 1); }

bool Server::accept() {
  Descriptor socket(::accept4(listener_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!socket) {
    // With no descriptor to free, there is no caller whom the pause could delay.
    if (errno != EAGAIN && errno != ECONNABORTED && !free_a_descriptor()) std::this_thread::sleep_for(20ms);
    return false;
  }
  ++turns_;
  greet(Caller(std::move(socket), Clock::now()));
  keep_spares();
  return true;
}

void Server::greet(Caller caller) {
  const Needs needs = caller.advance(recent_, routes_, board_);
  if (needs == Needs::nothing) return see_off(caller);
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

// The caller that has been quiet longest, sparing a probe that waits for the app.
void Server::evict() {
  dismiss(std::ranges::min_element(visits_, {}, [](const auto& entry) {
            return std::pair(entry.second.awaited == Needs::readiness, entry.second.last_turn);
          })->first);
}

void Server::dismiss(int socket) {
  watch(EPOLL_CTL_DEL, socket, 0);
  see_off(visits_.extract(socket).mapped().caller);
}

void Server::see_off(Caller& caller) {
  departures_.add(caller.leave(), caller.is_light(), Clock::now());
  while (departures_.size() > 1 && departures_.size() > room_for_callers() / 5) departures_.drop_oldest();
}

// The socket may have been closed, or even be another caller's, since epoll named it. Advancing is harmless.
void Server::advance(int socket) {
  const auto found = visits_.find(socket);
  if (found != visits_.end()) await(found->second, found->second.caller.advance(recent_, routes_, board_));
}

void Server::await(Visit& visit, Needs needs) {
  const int socket = visit.caller.socket();
  const Needs before = std::exchange(visit.awaited, needs);
  const int operation = before == Needs::nothing ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;
  if (needs == Needs::nothing || (needs != before && !watch(operation, socket, events_for(needs)))) {
    return dismiss(socket);
  }
  if (needs == Needs::readiness) ask_app_();
  visit.last_turn = ++visit_turns_;
  first_deadline_ = std::min(first_deadline_, visit.caller.deadline());
}

void Server::resume_probes() {
  eventfd_t rings = 0;
  ::eventfd_read(bell_.get(), &rings);
  for (auto next = visits_.begin(); next != visits_.end();) {
    const auto& [socket, visit] = *next++;
    if (visit.awaited == Needs::readiness) advance(socket);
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
    } else if (visit.awaited == Needs::readiness) {
      advance(entry->first);
    } else {
      dismiss(entry->first);
    }
  }
}

}  // namespace stillalive
