// The answers to the sidecar's own requests.

#include "evidence/source.hpp"

namespace stillalive {
namespace {

void read_answers(const Sight& sight, Signals& signals) {
  const auto& health = sight.seen.health.answer;
  const auto& liveness = sight.seen.liveness.answer;
  if (health && health->is_from_app()) signals.push_back({.cause = "health_answer"});
  if (liveness && liveness->kind == Answer::Kind::pass) signals.push_back({.cause = "liveness_pass"});
  if (sight.seen.canary_answered) signals.push_back({.cause = "canary"});
}

const Enlist health_request{read_answers};

}  // namespace
}  // namespace stillalive
