#include "serve/routes.hpp"

#include "base/format.hpp"
#include "base/text.hpp"
#include "serve/metrics.hpp"
#include "serve/page.hpp"
#include "serve/status.hpp"

namespace stillalive {
namespace {

constexpr std::array<std::string_view, 7> paths{"/livez",   "/readyz", "/healthz", "/status",
                                                "/metrics", "/",       "/prestop"};

std::string_view status_line(int status) {
  switch (status) {
    case 200: return "200 OK";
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
  Target result{.route =
                    static_cast<Route>(std::ranges::find(paths, take_until(target, '?')) - paths.begin())};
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
  ++probes_.at(static_cast<size_t>(target.route)).at(passes ? 0 : 1);
  if (passes && !target.verbose) return {.body = "ok"};
  std::string why;
  if (target.route != Route::healthz || !passes)
    why = fmt::format(": {}: {}", name(report.state(now)), message_of(report, now));
  if (target.route == Route::readyz && !report.ready_message.empty())
    why += fmt::format("; {}", report.ready_message);
  return {.status = passes ? 200 : 503,
          .body = fmt::format(
              "[{}]{} {}{}\n{} check {}\n", passes ? '+' : '-', check, passes ? "ok" : "failed", why,
              paths.at(static_cast<size_t>(target.route)).substr(1), passes ? "passed" : "failed")};
}

Response Routes::respond(const Target& target, const Report& report, Time now, bool timed_out) {
  switch (target.route) {
    case Route::livez:
      if (!board_.liveness_probed.load(std::memory_order_relaxed)) board_.liveness_probed = true;
      if (report.state(now) == State::dead) ++board_.failed_liveness_probes;
      return probe(target, report.is_live(now), "app", report, now);
    case Route::readyz:
      // If the app has not answered in time, `healthy` is out of date.
      return probe(
          target,
          report.is_ready(now) && !(timed_out && report.assessment.verdict.living_state == State::healthy),
          "app", report, now);
    case Route::healthz: return probe(target, !report.is_stale(now), "watcher", report, now);
    case Route::status: return {200, write_status(report, target.brief, now), "application/json"};
    case Route::metrics:
      return {200, write_metrics(report, probes_, now), "text/plain; version=0.0.4; charset=utf-8"};
    case Route::page: return {200, std::string(status_page()), "text/html; charset=utf-8"};
    case Route::prestop:  // Caller answers it, since that takes the caller's address
    case Route::unknown: break;
  }
  return error_response(404);
}

Response error_response(int status) { return {status, fmt::format("{}\n", status_line(status))}; }

std::string_view Routes::write(const Response& response, bool head_only, bool keep_alive) {
  const std::string length = std::to_string(response.body.size());
  written_.clear();
  for (const std::string_view part : std::initializer_list<std::string_view>{
           "HTTP/1.1 ", status_line(response.status), "\r\nContent-Type: ", response.content_type,
           "\r\nContent-Length: ", length,
           "\r\nCache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n",
           response.status == 405 ? "Allow: GET, HEAD\r\n" : "",
           keep_alive ? "\r\n" : "Connection: close\r\n\r\n"}) {
    written_ += part;
  }
  if (!head_only) written_ += response.body;
  return written_;
}

}  // namespace stillalive
