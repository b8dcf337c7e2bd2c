#include "serve/caller.hpp"

#include <sys/socket.h>

#include <cerrno>

#include "protocol/sock_diag.hpp"

namespace stillalive {
namespace {

constexpr Duration time_to_send = 5s;  // for a caller to send a request, or to read its answer
constexpr Duration time_to_idle = 75s;
constexpr size_t most_sent_unchecked = 8192;
constexpr size_t longest_light_answer = 512;

}  // namespace

Caller::Caller(Descriptor socket, Time now) : socket_(std::move(socket)), deadline_(now + time_to_send) {}

Caller::Needs Caller::answer(Routes& routes, PreStop& prestop, const Report& report, Time now) {
  Target target = request_->error_status == 0 ? read_target(request_->target) : Target();
  target.is_from_kubelet = request_->is_from_kubelet || target.allows_redirect;
  if (target.allows_redirect || target.route == Route::followed) target.caller = remote_host_of(socket());
  bool timed_out = false;
  if (target.route == Route::readyz && now >= report.ready_until && !report.is_stale(now)) {
    if (!probe_arrived_) {
      probe_arrived_ = now;
      deadline_ = now + report.limits.budget;
    }
    timed_out = report.settled_at < *probe_arrived_;
    if (timed_out && now < deadline_) return Needs::readiness;
  }
  if (target.route == Route::livez) prestop.note_livez(socket(), !report.wants_restart(now));
  if (target.route == Route::prestop) {
    if (hook_answer_.empty()) {
      hook_answer_ = prestop.call(socket(), !report.wants_restart(now));
      deadline_ = now + PreStop::longest_wait;
    }
    if (prestop.is_taking && now < deadline_) return Needs::stacks;
  }
  const Response response = request_->error_status != 0 ? error_response(request_->error_status)
                            : !hook_answer_.empty()
                                ? Response{.body = std::string(std::exchange(hook_answer_, {}))}
                                : routes.respond(target, report, now, timed_out);
  closing_ = !request_->keep_alive || response.is_cut_short;
  const std::string_view bytes = routes.write(response, request_->head_only, !closing_);
  is_light_ = !std::exchange(has_answered_, true) && closing_ && request_->error_status == 0 &&
              unread_.empty() && bytes.size() <= longest_light_answer;
  request_.reset();
  probe_arrived_.reset();
  deadline_ = now + time_to_send;
  return send(bytes);
}

Caller::Needs Caller::send(std::string_view bytes) {
  // MSG_MORE delays the answer until the close, so that both leave in one packet.
  const auto sent = ::send(socket(), bytes.data(), bytes.size(), MSG_NOSIGNAL | (closing_ ? MSG_MORE : 0));
  if (sent < 0 && errno != EAGAIN) return Needs::nothing;
  if (sent < std::ssize(bytes)) {
    unsent_ = std::string(bytes.substr(static_cast<size_t>(std::max<ssize_t>(sent, 0))));
    return Needs::output_room;
  }
  if (closing_) return Needs::nothing;
  idle_ = true;
  deadline_ += time_to_idle - time_to_send;
  // send() can overfill the socket's buffer by up to 64 KiB, so now and then epoll must confirm there is
  // room.
  sent_unchecked_ += bytes.size();
  if (unread_.empty() && sent_unchecked_ < most_sent_unchecked) return Needs::input;
  sent_unchecked_ = 0;
  return Needs::output_room;  // epoll then also resumes a request that is already in unread_
}

// At most one request a call, so that no caller can keep the thread from the others.
Caller::Needs Caller::advance(Routes& routes, PreStop& prestop, const SharedState& shared) {
  const Time now = Clock::now();
  if (!unsent_.empty()) return send(std::exchange(unsent_, {}));
  if (!request_) {
    std::array<char, 4096> buffer;
    std::string_view input = unread_;
    if (input.empty()) {
      const auto size = ::recv(socket(), buffer.data(), buffer.size(), 0);
      if (size <= 0) return size < 0 && errno == EAGAIN ? Needs::input : Needs::nothing;
      input = {buffer.data(), static_cast<size_t>(size)};
    }
    if (std::exchange(idle_, false)) deadline_ = now + time_to_send;
    request_ = parser_.feed(input);
    if (!unread_.empty() || !input.empty()) unread_ = std::string(input);
    if (!request_) return Needs::input;
  }
  return answer(routes, prestop, *shared.latest(), now);
}

}  // namespace stillalive
