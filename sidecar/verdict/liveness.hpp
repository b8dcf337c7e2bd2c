#pragma once

#include "verdict/judge.hpp"

namespace stillalive {

struct LivenessMemory {
  ReaderMemory reader;
  JudgeMemory judge;
};

// The whole liveness rule: the reader turns an observation into evidence, and the judge that into a verdict.
struct Liveness {
  explicit Liveness(double jitter = 0, const LivenessMemory& memory = {})
      : reader(memory.reader), judge(jitter, memory.judge) {}

  const Verdict& step(Observation seen, const Limits& limits, Time now) {
    auto& answer = seen.liveness.answer;
    if (limits.any_answer_passes && answer && answer->kind == Answer::Kind::fail)
      answer->kind = Answer::Kind::pass;
    return judge.step(reader.read(std::move(seen), judge.feedback(limits), now), limits, now);
  }

  LivenessMemory memory() const { return {reader.memory(), judge.memory()}; }

  EvidenceReader reader;
  Judge judge;
};

}  // namespace stillalive
