// The results of the sidecar's own requests and checks.

#include "evidence/source.hpp"

namespace stillalive {
namespace {

Cause cause_of(const Answer& answer, const SourceInput& input) {
  if (answer.kind != Answer::Kind::pass) return Cause::liveness_error;
  if (answer.took <= input.feedback.prompt_within) return Cause::prompt_pass;
  // A late pass counts as a pass only if clients were served meanwhile. Otherwise a JVM that does little but
  // collect garbage would never be restarted.
  return input.feedback.served_at >= input.now - answer.took ? Cause::busy_pass : Cause::late_pass;
}

void read_own_checks(const SourceInput& input, Findings& found) {
  const Observation& seen = input.seen;
  if (seen.health.answer && seen.health.answer->is_from_app() && !seen.health.connects_only)
    found.raise({.cause = Cause::health_answer});
  if (const auto& answer = seen.liveness.answer; answer && answer->is_from_app())
    found.raise({.cause = cause_of(*answer, input), .span = answer->took});
  if (seen.request_read) found.raise({.cause = Cause::request_read});
  if (seen.canary_answered) found.raise({.cause = Cause::canary});
  if (seen.process_running) found.raise({.cause = Cause::process_running});
  // A check that never passed may be misconfigured, and must not turn liveness off.
  if (!input.database_has_passed) return;
  if (seen.database == DatabaseHealth::down) found.raise({.cause = Cause::database_down});
  found.measured.database_is_unsure = seen.database == DatabaseHealth::checking;
}

}  // namespace

Source own_checks() { return read_own_checks; }

}  // namespace stillalive
