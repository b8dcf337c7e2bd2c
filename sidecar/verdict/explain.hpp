#pragma once

#include "verdict/limits.hpp"
#include "verdict/verdict.hpp"

// The messages for the log and for /status.
namespace stillalive {

std::string describe(const Answer& answer);
std::string describe(const Countdown& clock, const Facts& facts);
std::string describe_liveness_route(const Facts& facts);
std::string describe_unanswered(const Facts& facts);

// "health request 4.2 s late, but 212 answers sent in the last second; not restarting"
std::string explain(const Verdict& verdict, const Limits& limits);

}  // namespace stillalive
