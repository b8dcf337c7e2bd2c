#include "serve/caller.hpp"

#include <sys/socket.h>

#include <cerrno>

namespace stillalive {
namespace {

constexpr Duration time_to_send = 5s;  // a request, or to take its answer
constexpr Duration time_to_idle = 75s;

}  // namespace

Caller::Caller(Descriptor socket, Time now) : socket_(std::move(socket)), deadline_(now + time_to_send) {}

// Returns false if the request is a readiness probe that has to wait for the app.
bool Caller::answer(Routes& routes, const Report& report, Time now) {
  const Target target = read_target(request_->target);
  bool timed_out = false;
  if (request_->refusal == 0 && target.route == Route::readyz && now >= report.ready_until &&
      !report.is_stale(now)) {
    if (!probe_arrived_) {
      probe_arrived_ = now;
      deadline_ = now + (report.limits.patience() + report.limits.budget) / 2;
    }
    timed_out = report.settled_at < *probe_arrived_;
    if (timed_out && now < deadline_) return false;
  }
  const Response response =
      request_->refusal != 0 ? refusal(request_->refusal) : routes.respond(target, report, now, timed_out);
  write_response(response, request_->head_only, request_->keep_alive, unsent_);
  closing_ = !request_->keep_alive;
  refused_ = request_->refusal != 0;
  request_ = nullptr;
  probe_arrived_.reset();
  deadline_ = now + time_to_send;
  return true;
}

Caller::Needs Caller::send() {
  // MSG_MORE holds the answer back for the close, so that both leave in one packet.
  const auto sent =
      ::send(socket(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL | (closing_ ? MSG_MORE : 0));
  if (sent < 0) return errno == EAGAIN ? Needs::output_room : Needs::nothing;
  if (!unsent_.erase(0, static_cast<size_t>(sent)).empty()) return Needs::output_room;
  if (unsent_.capacity() > 1024) unsent_.shrink_to_fit();
  if (closing_) {
    if (refused_ || !unread_.empty()) ::shutdown(socket(), SHUT_WR);  // or the close resets the answer away
    return Needs::nothing;
  }
  idle_ = true;
  deadline_ += time_to_idle - time_to_send;
  return Needs::input;
}

// At most one request a call, so that no caller can keep the thread from the others.
Caller::Needs Caller::advance(Routes& routes, const Noticeboard& board) {
  const Time now = Clock::now();
  if (request_ == nullptr && unsent_.empty()) {
    std::array<char, 4096> buffer;
    std::string_view input = unread_;
    if (input.empty()) {
      const auto size = ::recv(socket(), buffer.data(), buffer.size(), 0);
      if (size <= 0) return size < 0 && errno == EAGAIN ? Needs::input : Needs::nothing;
      input = {buffer.data(), static_cast<size_t>(size)};
    }
    if (std::exchange(idle_, false)) deadline_ = now + time_to_send;
    request_ = parser_.feed(input);
    unread_ = std::string(input);
    if (request_ == nullptr) return Needs::input;
  }
  if (request_ != nullptr && !answer(routes, *board.latest(), now)) return Needs::readiness;
  const Needs needs = send();
  return needs == Needs::input && !unread_.empty() ? Needs::output_room : needs;
}

}  // namespace stillalive
