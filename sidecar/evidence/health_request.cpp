// The answers to the sidecar's own requests.

#include "evidence/source.hpp"

namespace stillalive {
namespace {

void read_liveness_answer(const Answer& answer, const Sight& sight, Signals& signals) {
  if (answer.kind != Answer::Kind::pass) {
    signals.push_back({.cause = "liveness_error"});
  } else if (answer.took <= sight.briefing.prompt_within) {
    signals.push_back({.cause = "prompt_pass"});
  } else if (sight.briefing.served_at >= sight.now - answer.took) {
    signals.push_back({.cause = "busy_pass", .span = answer.took});
  } else {
    // Not a full pass, or a JVM that does little but collect garbage would live for ever.
    signals.push_back({.cause = "late_pass", .span = answer.took});
  }
}

void read_answers(const Sight& sight, Signals& signals) {
  const RouteNews& health = sight.seen.health;
  const auto& liveness = sight.seen.liveness.answer;
  if (health.answer && health.answer->is_from_app() && !health.connects_only)
    signals.push_back({.cause = "health_answer"});
  if (liveness && liveness->is_from_app()) read_liveness_answer(*liveness, sight, signals);
  if (sight.seen.canary_answered) signals.push_back({.cause = "canary"});
}

const Enlist health_request{read_answers};

}  // namespace
}  // namespace stillalive
