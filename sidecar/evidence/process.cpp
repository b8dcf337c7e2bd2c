// Whether the app's processes use a CPU. An endless loop does too, so this is never progress.

#include "evidence/source.hpp"

namespace stillalive {
namespace {

void read_process(const Sight& sight, Signals& signals) {
  if (sight.seen.process_running) signals.push_back({.cause = "process_running"});
}

const Enlist process{read_process};

}  // namespace
}  // namespace stillalive
