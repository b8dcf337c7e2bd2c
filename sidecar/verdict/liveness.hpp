#pragma once

#include "verdict/judge.hpp"

namespace stillalive {

struct LivenessMemory {
  WitnessMemory witness;
  JudgeMemory judge;
};

// From an observation to a verdict, by way of the evidence.
struct Liveness {
  explicit Liveness(double jitter = 0, const LivenessMemory& memory = {})
      : witness(memory.witness), judge(jitter, memory.judge) {}

  const Verdict& step(Observation seen, const Limits& limits, Time now) {
    const Evidence evidence = witness.read(std::move(seen), judge.briefing(limits), now);
    const Verdict& verdict = judge.step(evidence, limits, now);
    if (!evidence.clients && !verdict.needs_sockets(evidence.health.waited, evidence.liveness.waited, limits))
      witness.rest();
    return verdict;
  }

  LivenessMemory memory() const { return {witness.memory(), judge.memory()}; }

  Witness witness;
  Judge judge;
};

}  // namespace stillalive
