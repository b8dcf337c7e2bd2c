#include "serve/routes.hpp"

#include "base/format.hpp"
#include "base/text.hpp"
#include "serve/metrics.hpp"
#include "serve/status.hpp"

namespace stillalive {
namespace {

using Result = LivenessProbe::Result;

constexpr size_t most_redirects = 64;  // remembered between two steps of the watching thread
constexpr std::array<std::string_view, 8> paths{"/livez",   "/readyz", "/healthz", "/status",
                                                "/metrics", "/",       "/prestop", "/livez/followed"};

// page.html with page.js inside it. It never changes; the script reads /status.
constexpr std::string_view status_page =
#include "page.inc"  // written by page.cmake
    ;

std::string_view status_line(int status) {
  switch (status) {
    case 200: return "200 OK";
    case 307: return "307 Temporary Redirect";
    case 404: return "404 Not Found";
    case 405: return "405 Method Not Allowed";
    case 413: return "413 Content Too Large";
    case 431: return "431 Request Header Fields Too Large";
    case 503: return "503 Service Unavailable";
    default: return "400 Bad Request";
  }
}

}  // namespace

Target read_target(std::string_view target) {
  std::string_view path = take_until(target, '?');
  const bool allows_redirect = path == "/livez/redirect" || path == "/readyz/redirect";
  if (allows_redirect) path = path.substr(0, path.rfind('/'));
  Target result{.route = static_cast<Route>(std::ranges::find(paths, path) - paths.begin()),
                .query = target,
                .allows_redirect = allows_redirect};
  while (!target.empty()) {
    auto parameter = take_until(target, '&');
    const auto key = take_until(parameter, '=');
    result.verbose = result.verbose || key == "verbose";
    result.brief = result.brief || key == "brief";
  }
  return result;
}

// In the manner of Kubernetes' own /livez and /readyz.
Response Routes::probe(const Target& target, bool passes, std::string_view check, const Report& report,
                       Time now) {
  count(target, passes ? Result::passed : Result::failed);
  if (passes && !target.verbose) return {.body = "ok"};
  std::string why;
  if (target.route != Route::healthz || !passes)
    why = fmt::format(": {}: {}", name(report.state(now)), message_of(report, now));
  if (target.route == Route::readyz && !report.readiness.why.empty())
    why += fmt::format("; {}", report.readiness.why);
  return {.status = passes ? 200 : 503,
          .body = fmt::format(
              "[{}]{} {}{}\n{} check {}\n", passes ? '+' : '-', check, passes ? "ok" : "failed", why,
              paths.at(static_cast<size_t>(target.route)).substr(1), passes ? "passed" : "failed")};
}

void Routes::count(const Target& target, Result result) {
  ++probes_.at(static_cast<size_t>(target.route)).at(static_cast<size_t>(result));
}

std::optional<Response> Routes::redirect(const Target& target, const std::optional<RedirectTarget>& to,
                                         Time now) {
  // The port has no authentication, and the location's query may hold a token. So redirect only a caller that
  // has sent the same query.
  if (!target.allows_redirect || !to || to->query != target.query || !proofs_.follows(target.caller))
    return std::nullopt;
  count(target, Result::redirected);
  shared_.add_news([&](ProbeNews& news) {
    if (news.redirects.size() < most_redirects) news.redirects.push_back({target.caller, to->port, now});
    if (target.route == Route::readyz) news.readiness_redirected_at = now;
  });
  return Response{.status = 307, .location = to->location};
}

Response Routes::livez(const Target& target, const Report& report, Time now) {
  const LivenessAction action = report.liveness_action(now);
  const bool passes = target.allows_redirect ? action == LivenessAction::pass : report.is_live(now);
  auto response =
      action == LivenessAction::redirect ? redirect(target, report.redirects->liveness, now) : std::nullopt;
  // Only the kubelet's probes lead to a restart, so those of a monitor beside it do not count.
  has_seen_kubelet_ |= target.is_from_kubelet;
  if (target.is_from_kubelet || !has_seen_kubelet_) {
    shared_.add_news([&](ProbeNews& news) {
      news.liveness_at = now;
      news.liveness_result = response ? Result::redirected : passes ? Result::passed : Result::failed;
      news.redirects_are_followed = target.allows_redirect && proofs_.follows(target.caller);
    });
    if (now >= report.liveness_request_due) shared_.wake();
  }
  if (response) return *response;
  response = probe(target, passes, "app", report, now);  // counted even if the test redirect replaces it
  if (passes && target.allows_redirect && proofs_.should_try(target.caller))
    return {.status = 307, .location = report.redirects->proof};
  return *response;
}

Response Routes::readyz(const Target& target, const Report& report, Time now, bool timed_out) {
  if (report.readiness.may_redirect) {
    if (auto response = redirect(target, report.redirects->readiness, now)) return *response;
  }
  // If the app has not answered in time, `healthy` is out of date.
  const bool passes =
      report.is_ready(now) && !(timed_out && report.assessment.verdict.living_state == State::healthy);
  Response response = probe(target, passes, "app", report, now);
  response.is_cut_short = passes && report.readiness.keeps_last_result && target.is_from_kubelet;
  return response;
}

Response Routes::respond(const Target& target, const Report& report, Time now, bool timed_out) {
  switch (target.route) {
    case Route::livez: return livez(target, report, now);
    case Route::readyz: return readyz(target, report, now, timed_out);
    case Route::followed: proofs_.note_followed(target.caller); return {.body = "ok"};
    case Route::healthz: return probe(target, !report.is_stale(now), "watcher", report, now);
    case Route::status: return {200, write_status(report, target.brief, now), "application/json"};
    case Route::metrics:
      return {200, write_metrics(report, probes_, now), "text/plain; version=0.0.4; charset=utf-8"};
    case Route::page: return {200, std::string(status_page), "text/html; charset=utf-8"};
    case Route::prestop:  // Caller answers it, since that takes the caller's address
    case Route::unknown: break;
  }
  return error_response(404);
}

Response error_response(int status) { return {status, fmt::format("{}\n", status_line(status))}; }

std::string_view Routes::write(const Response& response, bool head_only, bool keep_alive) {
  const std::string length = std::to_string(response.body.size() + (response.is_cut_short ? 1 : 0));
  written_.clear();
  for (const std::string_view part : std::initializer_list<std::string_view>{
           "HTTP/1.1 ", status_line(response.status), "\r\nContent-Type: ", response.content_type,
           "\r\nContent-Length: ", length,
           "\r\nCache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n",
           response.status == 405 ? "Allow: GET, HEAD\r\n" : "",
           response.location.empty() ? "" : "Location: ", response.location,
           response.location.empty() ? "" : "\r\n", keep_alive ? "\r\n" : "Connection: close\r\n\r\n"}) {
    written_ += part;
  }
  if (!head_only) written_ += response.body;
  return written_;
}

}  // namespace stillalive
