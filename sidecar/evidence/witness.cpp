#include "evidence/witness.hpp"

#include <algorithm>
#include <utility>

namespace stillalive {

Evidence Witness::read(Observation seen, const Briefing& briefing, Time now) {
  Evidence evidence{.lag = seen.lag,
                    .canary_waited = seen.canary_waited,
                    .database = seen.database,
                    .probed = seen.probed,
                    .failed_probes = seen.failed_probes};
  if (seen.database == DatabaseHealth::up) memory_.database_has_passed = true;
  if (seen.listeners) {
    evidence.new_listener = follow_listeners(*seen.listeners, seen.health.answer);
    evidence.queue_length = seen.listeners->queue_length;
    evidence.queue_limit = seen.listeners->queue_limit;
  }
  if (seen.health.answer) follow_answer(*seen.health.answer, now);
  if (const auto& answer = seen.liveness.answer; answer && answer->kind == Answer::Kind::pass)
    memory_.passed_request = now - answer->took;
  const bool has_listener = memory_.listener_ids.front() != 0;
  evidence.health = seen.health;
  evidence.liveness = seen.liveness;
  evidence.sockets_visible = seen.listeners && !memory_.elsewhere;
  evidence.listening = !memory_.refused && (has_listener || !evidence.sockets_visible);

  const auto since = [&](std::optional<Time> then) { return then ? now - *then : longest_duration; };
  Sight sight{.seen = seen,
              .briefing = briefing,
              .now = now,
              .listening = has_listener && !memory_.refused,
              .has_listened = memory_.has_seen_listener,
              .database_has_passed = memory_.database_has_passed,
              .since_answer = since(memory_.answered_request),
              .since_pass = since(memory_.passed_request)};
  if (seen.sockets) {
    if (const auto before = std::exchange(last_sample_, now)) sight.window = now - *before;
    sight.requests = requests_.follow(*seen.sockets, sight.window);
    evidence.clients = count_clients(*seen.sockets);
    evidence.compared = sight.window.has_value();
    evidence.deaf = seen.sockets->deaf;
  }
  for (Source& source : sources_) source(sight, evidence.signals);
  return evidence;
}

void Witness::watch_another_app() {
  memory_ = {.database_has_passed = memory_.database_has_passed};
  start_sources_afresh();
}

void Witness::start_sources_afresh() {
  sources_ = all_sources();
  rest();
}

bool Witness::follow_listeners(const Listeners& listeners, const std::optional<Answer>& answer) {
  const auto& ids = listeners.ids;
  auto& known = memory_.listener_ids;
  // With SO_REUSEPORT, listeners come and go one by one. It is the same app while one of them stays.
  const bool same = ids.empty() ? known.front() == 0 : std::ranges::find_first_of(ids, known) != ids.end();
  if (!same) {
    memory_.refused = false;
    memory_.answered_request.reset();
    start_sources_afresh();
  }
  known = {};
  std::copy_n(ids.begin(), std::min(ids.size(), known.size()), known.begin());

  if (!ids.empty()) memory_.has_seen_listener = true;
  const bool answered = answer && (answer->kind == Answer::Kind::pass || answer->kind == Answer::Kind::fail);
  memory_.elsewhere = !memory_.has_seen_listener && (memory_.elsewhere || answered);
  return !same;
}

void Witness::follow_answer(Answer& answer, Time now) {
  // The last words of an app that has closed its listener do not bring it back.
  if (memory_.has_seen_listener && memory_.listener_ids.front() == 0 && answer.is_from_app())
    answer.kind = Answer::Kind::refused;
  memory_.refused = answer.kind == Answer::Kind::refused;
  if (answer.is_from_app()) memory_.answered_request = now - answer.took;
  if (memory_.refused && std::exchange(memory_.answered_request, std::nullopt)) start_sources_afresh();
}

}  // namespace stillalive
