#include "manifest/first_release.hpp"

#include "base/text.hpp"
#include "base/time.hpp"
#include "manifest/derived.hpp"
#include "manifest/wiring.hpp"

namespace stillalive::manifest::first_release {
namespace {

constexpr int64_t failures = 4, grace_period = 2, hung_after = 30;

// Release 0.1.0 calls an app dead once its liveness route has failed for hung_after, even while it boots. If
// the author's probe allowed longer, the difference is added to the probe's initial delay.
int64_t further_delay(const Probes& own) {
  if (own.startup || !own.liveness || own.liveness->handler == Handler::tcp) return 0;
  if (!own.has_readiness_route() || own.liveness->same_route(*own.readiness)) return 0;
  return own.liveness->period * (own.liveness->failures - 1) - hung_after - livez_period * (failures - 1);
}

}  // namespace

bool is_image(std::string_view image) { return take_until(image, '@').ends_with("stillalive:0.1.0"); }

bool has_setting(std::string_view key) {
  std::string_view keys =
      "listen mode app.url app.headers app.ports app.interval app.process liveness.hung_after "
      "liveness.stuck_after liveness.start_within liveness.dependency_ports liveness.url liveness.headers "
      "liveness.unready_after liveness.slots_url liveness.slots_metric readiness.budget readiness.max_age "
      "readiness.max_lag readiness.on_database_outage readiness.peers database.url database.url_file "
      "database.writable database.interval lag.interval lag.url log.level log.format";
  while (!keys.empty()) {
    if (take_until(keys, ' ') == key) return true;
  }
  return false;
}

std::vector<Flag> flags(const Value& sidecar, const Value& app, const Probes& probes, bool host_network) {
  const Probe& asked = probes.asked();
  const auto& liveness = probes.liveness;
  const bool own_route = liveness && !liveness->same_route(asked) &&
                         !(liveness->handler == Handler::tcp && liveness->port == asked.port);
  auto all = route_flags(app, asked, own_route ? &*liveness : nullptr, host_network);
  const int64_t longest_answer = std::max(asked.timeout, liveness ? liveness->timeout : 0);
  for (const Flag& limit :
       {at_least("liveness.start_within", boot_allowance(probes)),
        at_least("liveness.hung_after", longest_answer), at_least("liveness.stuck_after", longest_answer)}) {
    if (!has_flag(sidecar, limit.key)) all.push_back(limit);
  }
  auto& budget = all.emplace_back("readiness.budget").values;
  if (probes.has_readiness_route() && asked.timeout > 1)
    budget.push_back(write_duration(std::min<Duration>(asked.timeout * 1s, longest_duration) - 200ms));
  return all;
}

void wire_probes(Value& app, const Probes& own, int64_t port, const Value& pod_spec) {
  if (own.has_readiness_route()) point_at_readyz(app, port);
  if (asks(app["livenessProbe"], port)) return;
  const int64_t further = further_delay(own);
  Value& probe = point_at_livez(app, port, further > 0 ? own.liveness->delay + further : 0, failures);
  constexpr std::string_view grace = "terminationGracePeriodSeconds";
  if (!probe[grace] && parse_number<int64_t>(pod_spec[grace].text).value_or(30) > grace_period) {
    probe.set(grace, Value::number(grace_period));
  }
}

}  // namespace stillalive::manifest::first_release
