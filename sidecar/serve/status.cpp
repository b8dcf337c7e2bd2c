#include "serve/status.hpp"

#include "base/format.hpp"
#include "base/json.hpp"
#include "base/version.hpp"

namespace stillalive {
namespace {

Json number(Duration duration) { return static_cast<double>(duration / 1us) / 1e6; }
Json number(std::optional<Duration> duration) { return duration ? number(*duration) : Json(); }
Json text(std::string_view phrase) { return phrase.empty() ? Json() : Json(phrase); }
Json text(std::optional<Reason> reason) { return reason ? Json(name(*reason)) : Json(); }

Json evidence_of(const Finding& finding, Time now) {
  constexpr std::array<std::string_view, 5> database_outcomes{"unchecked", "checking", "up", "refusing",
                                                              "down"};
  const Evidence& evidence = finding.verdict.evidence;
  Json json;
  json["sockets"] = evidence.sockets_visible ? "ok" : "unavailable";
  json["listening"] = evidence.listening;
  json["request_late_seconds"] = number(evidence.late);
  json["last_answer"] = text(evidence.last_answer);
  json["progress"] = text(evidence.progress);
  json["sign_of_life"] = text(evidence.sign_of_life);
  json["blame"] = text(evidence.blame);
  json["no_progress_seconds"] = number(evidence.no_progress);
  json["no_sign_of_life_seconds"] = number(evidence.no_sign_of_life);
  json["accept_queue_length"] = evidence.queue_length;
  json["accept_queue_limit"] = evidence.queue_limit;
  json["client_connections"] = evidence.traffic.clients;
  json["waiting_requests"] = evidence.traffic.backlog.waiting;
  json["abandoned_requests"] = evidence.traffic.backlog.abandoned;
  json["lag_seconds"] = number(finding.lag.current(now));
  json["lag_max_seconds"] = number(finding.lag.worst(now));
  for (const char* key : {"database", "process", "peers"}) json[key] = nullptr;
  if (const auto& database = finding.database) {
    json["database"] = {{"outcome", database_outcomes.at(static_cast<size_t>(database->health))},
                        {"message", database->message}};
  }
  if (const auto& process = finding.process)
    json["process"] = {{"visible", process->visible}, {"running", process->running}};
  if (const auto& peers = finding.peers) {
    json["peers"] = {{"asked", peers->asked}, {"answered", peers->answered}, {"healthy", peers->healthy}};
  }
  return json;
}

Json restart_of(const std::optional<Countdown>& clock) {
  if (!clock) return nullptr;
  return {{"reason", name(clock->reason)},
          {"in_seconds", number(std::max<Duration>(0s, clock->limit - clock->elapsed))},
          {"paused", clock->paused},
          {"prevented_by", reason_remedies.at(static_cast<size_t>(clock->reason))}};
}

void add_history(const History& history, Json& status) {
  status["last_death"] = nullptr;
  if (const auto& death = history.last_death) {
    status["last_death"] = {{"at", write_time(death->wall_time)},
                            {"reason", text(death->verdict.reason)},
                            {"message", death->verdict.message},
                            {"evidence", evidence_of(*death, death->at)}};
  }
  Json transitions = Json::array();
  for (const Transition& change : history.transitions) {
    transitions.push_back({{"at", write_time(change.at)},
                           {"state", name(change.state)},
                           {"reason", text(change.reason)},
                           {"message", change.message}});
  }
  Json points = Json::array();
  for (const TimelinePoint& point : history.timeline)
    points.push_back({{"lag_seconds", number(point.lag)}, {"state", name(point.state)}});
  status["history"] = std::move(transitions);
  status["timeline"] = {{"step_seconds", TimelinePoint::step / 1s}, {"points", std::move(points)}};
}

}  // namespace

std::string message_of(const Report& report, Time now) {
  if (!report.is_stale(now)) return report.finding.verdict.message;
  return fmt::format("the sidecar's evidence is {} old; not restarting", describe(now - report.finding.at));
}

std::string write_status(const Report& report, bool brief, Time now) {
  const Finding& finding = report.finding;
  const bool stale = report.is_stale(now);
  Json status;
  status["state"] = name(report.state(now));
  status["live"] = report.is_live(now);
  status["ready"] = report.is_ready(now);
  status["instance"] = report.instance;
  if (brief) {
    status["waiting_requests"] = finding.verdict.evidence.traffic.backlog.waiting;
    status["abandoned_requests"] = finding.verdict.evidence.traffic.backlog.abandoned;
    return write_json(status) + '\n';
  }
  const WallTime wall_time = std::chrono::system_clock::now();
  const WallTime since = stale ? finding.wall_time : report.history->transitions.back().at;
  status["reason"] = stale ? Json() : text(finding.verdict.reason);
  status["message"] = message_of(report, now);
  status["ready_message"] = report.ready_message;
  status["since"] = write_time(since);
  status["now"] = write_time(wall_time);
  status["for_seconds"] = number(std::max<Duration>(0s, wall_time - since));
  status["mode"] = report.observe_only ? "observe" : "enforce";
  status["version"] = version();
  status["app_url"] = report.app_url;
  status["evidence"] = evidence_of(finding, now);
  status["restart"] = stale ? Json() : restart_of(finding.verdict.countdown);
  status["limits"] = {{"hung_after_seconds", number(report.limits.hung_after)},
                      {"stuck_after_seconds", number(report.limits.stuck_after)},
                      {"start_within_seconds", number(report.limits.start_within)},
                      {"budget_seconds", number(report.limits.budget)}};
  add_history(*report.history, status);
  return write_json(status) + '\n';
}

}  // namespace stillalive
