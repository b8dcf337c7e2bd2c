#pragma once

#include "report/report.hpp"

namespace stillalive {

// The verdict's message, unless the report is stale.
std::string message_of(const Report& report, Time now);

// /status. The brief form is all that peers need.
std::string write_status(const Report& report, bool brief, Time now);

}  // namespace stillalive
