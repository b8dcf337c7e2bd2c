#pragma once

#include <algorithm>
#include <optional>

#include "base/time.hpp"

namespace stillalive {

enum class OutagePolicy { follow_app, unready, stay_ready };

// The settings that the rule depends on. "The author's" probes are those that the manifest had before inject.
struct Limits {
  Duration hung_after{};
  Duration stuck_after{};
  Duration start_within{};
  std::optional<Duration> unready_after;
  std::optional<Duration> give_up_after;
  std::optional<Duration> unanswered_after;
  std::optional<Duration> liveness_interval, liveness_timeout;
  std::optional<Duration> window;  // for how long the author's liveness probe lets its route fail
  Duration injected_window{};      // the same, for the probe that asks the sidecar
  Duration budget{};               // an answer of app.url is late after this
  std::optional<Duration> max_lag, max_wait;
  int failure_threshold = 1, success_threshold = 1;
  OutagePolicy on_database_outage{};
  // These follow from other settings.
  bool has_peers = false, has_liveness_url = false;
  bool has_kubelet = false;        // app.probes is set
  bool can_restart = true;         // false for a pod with only a readiness probe
  bool bypass = false;             // the probes follow the app's routes, whatever the verdict
  bool any_answer_passes = false;  // an error passes liveness too, since a restart may not mend it
  Duration liveness_period{};      // between requests to the liveness route
  Duration health_period{};        // and to app.url

  Duration prompt_within() const { return liveness_timeout.value_or(budget); }

  // Apps wait between attempts to reconnect, and some try only when a health request makes them.
  Duration longest_retry_pause() const {
    return std::max(hung_after, std::max(liveness_period, prompt_within()) * 2);
  }

  // Between steps of the rule: a second, or less so that a short limit still spans several steps.
  Duration period() const { return std::min<Duration>(1s, std::min(hung_after, start_within) / 4); }

  // Between socket samples while the app seems healthy.
  Duration glance_period() const { return std::min<Duration>(5s, unanswered_after.value_or(1h) / 4); }

  // A busy app may go this long between answers. A hung one is `stalled` within ten seconds.
  Duration longest_lull() const { return std::min<Duration>(8s, hung_after * 3 / 4); }

  bool operator==(const Limits&) const = default;
};

}  // namespace stillalive
