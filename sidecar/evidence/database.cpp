// The sidecar's own check of the database.

#include "evidence/source.hpp"

namespace stillalive {
namespace {

// A check that never passed may only be set up wrongly, and must not turn liveness off.
void read_database(const Sight& sight, Signals& signals) {
  if (!sight.database_has_passed) return;
  if (sight.seen.database == DatabaseHealth::down) signals.push_back({.cause = "database_down"});
  if (sight.seen.database == DatabaseHealth::checking) signals.push_back({.cause = "database_unsure"});
}

const Enlist database{read_database};

}  // namespace
}  // namespace stillalive
