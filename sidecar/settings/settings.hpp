#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/log.hpp"
#include "base/time.hpp"
#include "base/url.hpp"
#include "settings/database_url.hpp"
#include "verdict/limits.hpp"

namespace stillalive {

// The values of liveness.stacks.
enum class Runtime { off, jvm, go, python, node };

// The author's probes as they were given. Only derived.cpp needs them.
struct ProbeSettings {
  std::string startup, readiness, liveness;  // JSON
  std::vector<std::string> ports;
  std::string host;
  bool add_liveness = false, shed = false;

  bool operator==(const ProbeSettings&) const = default;
};

// One complete, checked set of settings. It never changes: a reload makes a new one.
// The defaults and meanings are in table.cpp.
struct Settings {
  HostPort listen;
  bool observe_only = false;
  bool bypass = false;  // never together with observe_only
  Limits limits;
  ProbeSettings probes;

  std::optional<Url> app_url;
  Headers app_headers;
  std::vector<uint16_t> app_ports;
  Duration app_interval{};
  std::string app_process;
  bool has_liveness_probe = false, has_readiness_probe = false;

  // In observe mode the kubelet does not probe the sidecar, which imitates its schedule with these.
  std::optional<Url> startup_url;
  Headers startup_headers;
  Duration startup_delay{}, startup_interval{}, startup_timeout{};
  Duration liveness_delay{}, readiness_delay{};

  std::vector<uint16_t> dependency_ports;
  std::optional<Url> liveness_url;
  Headers liveness_headers;
  std::optional<Url> slots_url;
  std::string slots_metric;
  Runtime stacks{};

  Duration max_age{};
  std::optional<HostPort> peers;  // port 0: the same as `listen`

  std::optional<DatabaseUrl> database;
  std::string database_problem;  // why there is no `database`, although one was given
  std::string database_url_file;
  bool database_writable = false;
  Duration database_interval{};

  std::optional<Duration> lag_interval;
  std::optional<Url> lag_url;

  log::Level log_level{};
  log::Format log_format{};

  std::string annotations_file;
  std::optional<Duration> hold;
  std::string hold_text;           // as written: a hold begins anew when this changes
  bool has_bad_hold = false;       // the annotation is there, but is no duration
  std::vector<std::string> tuned;  // "key=value" for each setting that an annotation gives
  std::vector<std::string> annotation_problems;

  std::vector<std::string> warnings;  // of derived values that had to be adjusted

  // Each key's values as they take effect, with secrets masked.
  std::map<std::string, std::vector<std::string>, std::less<>> shown;

  const std::optional<Url>& liveness_route() const { return liveness_url ? liveness_url : app_url; }
  const Headers& liveness_route_headers() const { return liveness_url ? liveness_headers : app_headers; }
  // Whether one request to the app serves both liveness and readiness. Not if the kubelet would make two.
  bool shares_requests() const { return !liveness_url && !(has_liveness_probe && has_readiness_probe); }

  bool operator==(const Settings&) const = default;
};

}  // namespace stillalive
