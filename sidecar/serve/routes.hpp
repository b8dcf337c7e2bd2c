#pragma once

#include <array>
#include <string>
#include <string_view>

#include "report/shared_state.hpp"
#include "serve/redirects.hpp"

// Turns a request's path and the last report into a response. It does no I/O on sockets.
namespace stillalive {

enum class Route { livez, readyz, healthz, status, metrics, page, prestop, followed, unknown };

struct Target {
  Route route = Route::unknown;
  std::string_view query;
  bool verbose = false, brief = false;
  bool allows_redirect = false;  // the probe has the headers and the time to ask the app itself
  bool is_from_kubelet = false;
  uint64_t caller = 0;  // a hash of its address; set only where a redirect depends on it
};
Target read_target(std::string_view target);

struct Response {
  int status = 200;
  std::string body;
  std::string_view content_type = "text/plain; charset=utf-8";
  std::string location;
  bool is_cut_short = false;  // a byte is missing, so the kubelet keeps its last result
};

// For livez, readyz and healthz, by LivenessProbe::Result.
using ProbeCounts = std::array<std::array<uint64_t, 3>, 3>;

class Routes {
 public:
  Routes(SharedState& shared, RedirectProofs& proofs) : shared_(shared), proofs_(proofs) {}

  // `timed_out`: a readiness probe whose budget ran out before the app answered.
  Response respond(const Target& target, const Report& report, Time now, bool timed_out);
  // The response as bytes, valid until the next call. The buffer is reused, so that a probe allocates
  // nothing.
  std::string_view write(const Response& response, bool head_only, bool keep_alive);

 private:
  void count(const Target& target, LivenessProbe::Result result);
  Response livez(const Target& target, const Report& report, Time now);
  Response readyz(const Target& target, const Report& report, Time now, bool timed_out);
  Response probe(const Target& target, bool passes, std::string_view check, const Report& report, Time now);
  std::optional<Response> redirect(const Target& target, const std::optional<RedirectTarget>& to, Time now);

  SharedState& shared_;
  RedirectProofs& proofs_;
  ProbeCounts probes_{};
  bool has_seen_kubelet_ = false;
  std::string written_;
};

Response error_response(int status);

}  // namespace stillalive
