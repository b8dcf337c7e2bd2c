#include "serve/server.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>

#include <list>
#include <thread>
#include <utility>

#include <boost/asio/executor_work_guard.hpp>

#include "io/asio.hpp"
#include "serve/caller.hpp"

namespace stillalive {
namespace {

constexpr size_t most_callers = 512;
constexpr size_t spare_descriptors = 4;
constexpr size_t left_for_watching = 32;  // descriptors

size_t room_for_callers() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<size_t>(limit.rlim_cur - std::min(limit.rlim_cur, left_for_watching), 2, most_callers);
}

}  // namespace

class Server::Desk {
 public:
  Desk(int listener, Noticeboard& board, std::function<void()> ask_app, std::atomic<uint64_t>& turns)
      : listener_(context, listener),
        board_(board),
        routes_(board),
        ask_app_(std::move(ask_app)),
        turns_(turns) {
    keep_spares();
  }

  // With no other caller to attend to, poll() takes fewer calls than the loop. Not a blocking accept(): a
  // worker that has just been killed would still take one more probe with it.
  [[noreturn]] void run() {
    const auto never_idle = asio::make_work_guard(context);
    for (;;) {
      if (visits_.empty() && !awaiting_callers_) {
        pollfd listener{.fd = listener_.native_handle(), .events = POLLIN};
        ::poll(&listener, 1, -1);
        accept();
      } else {
        await_callers();
        context.run_one();
      }
    }
  }

  void resume_probes() {
    notified = false;
    for (const auto& visit : std::vector(visits_.begin(), visits_.end())) {
      if (visit->caller->awaits_readiness()) advance(visit);
    }
  }

  asio::io_context context{1};
  std::atomic<bool> notified = false;

 private:
  // A caller that could not be served on the spot.
  struct Visit {
    Visit(asio::io_context& loop, std::unique_ptr<Caller> who)
        : caller(std::move(who)), socket(loop), timer(loop) {}
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit() { socket.release(); }  // the Caller closes it

    std::unique_ptr<Caller> caller;
    Waitable socket;
    Timer timer;
    std::list<std::shared_ptr<Visit>>::iterator place;
  };

  void await_callers() {
    if (std::exchange(awaiting_callers_, true)) return;

    listener_.async_wait(Waitable::wait_read, [this](ErrorCode) {
      awaiting_callers_ = false;
      accept();
    });
  }

  void accept() {
    Descriptor socket(::accept4(listener_.native_handle(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (socket) {
      ++turns_;
      greet(std::move(socket));
      keep_spares();
    } else if (errno != EAGAIN && errno != ECONNABORTED && !free_a_descriptor()) {
      std::this_thread::sleep_for(20ms);  // there is no caller whom this could delay
    }
  }

  void keep_spares() {
    while (spares_.size() < spare_descriptors) {
      Descriptor spare(::fcntl(listener_.native_handle(), F_DUPFD_CLOEXEC, 0));
      if (!spare) return;
      spares_.push_back(std::move(spare));
    }
  }

  bool free_a_descriptor() {
    if (!visits_.empty()) {
      evict();
    } else if (!spares_.empty()) {
      spares_.pop_back();
    } else {
      return false;
    }
    return true;
  }

  // The caller that has been quiet longest, sparing a probe that waits for the app.
  void evict() {
    const auto idle =
        std::ranges::find_if(visits_, [](const auto& visit) { return !visit->caller->awaits_readiness(); });
    visits_.erase(idle != visits_.end() ? idle : visits_.begin());
  }

  void greet(Descriptor socket) {
    auto caller = std::make_unique<Caller>(std::move(socket), Clock::now());
    const Caller::Needs needs = caller->advance(routes_, board_);
    if (needs == Caller::Needs::nothing) return;
    for (const size_t room = room_for_callers(); visits_.size() >= room;) evict();
    const auto visit = std::make_shared<Visit>(context, std::move(caller));
    ErrorCode error;
    visit->socket.assign(visit->caller->socket(), error);
    if (error) return;
    visit->place = visits_.insert(visits_.end(), visit);
    await(visit, needs);
  }

  void advance(const std::shared_ptr<Visit>& visit) {
    visits_.splice(visits_.end(), visits_, visit->place);
    await(visit, visit->caller->advance(routes_, board_));
  }

  void await(const std::shared_ptr<Visit>& visit, Caller::Needs needs) {
    switch (needs) {
      case Caller::Needs::nothing: visits_.erase(visit->place); return;
      case Caller::Needs::readiness: ask_app_(); break;
      case Caller::Needs::input:
      case Caller::Needs::output_room:
        visit->socket.async_wait(needs == Caller::Needs::input ? Waitable::wait_read : Waitable::wait_write,
                                 [this, weak = std::weak_ptr(visit)](ErrorCode) {
                                   if (const auto same = weak.lock()) advance(same);
                                 });
    }
    // A deadline that moves later is caught up with when the timer rings, which saves a call a request.
    const Time ringing = visit->timer.expiry();
    if (ringing == Time() || ringing > visit->caller->deadline()) await_deadline(visit);
  }

  void await_deadline(const std::shared_ptr<Visit>& visit) {
    visit->timer.expires_at(visit->caller->deadline());
    visit->timer.async_wait([this, weak = std::weak_ptr(visit)](ErrorCode error) {
      const auto same = weak.lock();
      if (error || !same) return;
      same->timer.expires_at(Time());
      if (Clock::now() < same->caller->deadline()) {
        await_deadline(same);
      } else if (same->caller->awaits_readiness()) {
        advance(same);
      } else {
        visits_.erase(same->place);
      }
    });
  }

  Waitable listener_;
  bool awaiting_callers_ = false;
  Noticeboard& board_;
  Routes routes_;
  std::function<void()> ask_app_;
  std::atomic<uint64_t>& turns_;
  std::list<std::shared_ptr<Visit>> visits_;  // the one quiet longest first
  std::vector<Descriptor> spares_;            // given up one by one when descriptors run out
};

Server::Server(int listener, Noticeboard& board, std::function<void()> ask_app, std::atomic<uint64_t>& turns)
    : desk_(std::make_unique<Desk>(listener, board, std::move(ask_app), turns)) {}

Server::~Server() = default;

void Server::run() { desk_->run(); }

void Server::notify() {
  if (!desk_->notified.exchange(true)) asio::post(desk_->context, [this] { desk_->resume_probes(); });
}

}  // namespace stillalive
