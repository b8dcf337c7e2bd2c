#pragma once

#include "verdict/app_run.hpp"
#include "verdict/verdict.hpp"

namespace stillalive {

// How app.url fares, whatever the clocks say: any state but `dead`. `waited` is by its oldest request.
State living_state(const AppRun& run, const Grounds& grounds, std::optional<Duration> waited,
                   const Limits& limits);

}  // namespace stillalive
