#pragma once

#include <array>
#include <string>
#include <string_view>

#include "report/report.hpp"

// From a path and the last report to an answer, with no socket in sight.
namespace stillalive {

enum class Route { livez, readyz, healthz, status, metrics, page, prestop, unknown };

struct Target {
  Route route = Route::unknown;
  bool verbose = false, brief = false;
};
Target read_target(std::string_view target);

struct Response {
  int status = 200;
  std::string body;
  std::string_view content_type = "text/plain; charset=utf-8";
};

// For livez, readyz and healthz: passes and failures.
using ProbeCounts = std::array<std::array<uint64_t, 2>, 3>;

class Routes {
 public:
  explicit Routes(Noticeboard& board) : board_(board) {}

  // `timed_out`: a readiness probe whose budget ran out before the app answered.
  Response respond(const Target& target, const Report& report, Time now, bool timed_out = false);
  // The bytes last until the next call. One buffer serves all, so that a probe allocates nothing.
  std::string_view write(const Response& response, bool head_only, bool keep_alive);

 private:
  Response probe(const Target& target, bool passes, std::string_view check, const Report& report, Time now);

  Noticeboard& board_;
  ProbeCounts probes_{};
  std::string written_;
};

Response error_response(int status);

}  // namespace stillalive
