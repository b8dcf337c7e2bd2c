#include "inject/upgrade.hpp"

#include "base/format.hpp"
#include "base/version.hpp"
#include "inject/container.hpp"
#include "inject/options.hpp"
#include "inject/resources.hpp"
#include "inject/wiring.hpp"
#include "manifest/sidecar.hpp"
#include "settings/table.hpp"

namespace stillalive::manifest {
namespace {

using Writer = Entry::Writer;
using Texts = std::vector<std::string>;

void upgrade_image(Value& sidecar) {
  const std::string& image = sidecar["image"].text;
  if (image.starts_with("stillalive:") && is_earlier_image(image)) {
    sidecar.set("image", Value::string(default_image()));
  } else if (!image.substr(0, image.find('@')).ends_with(fmt::format(":{}", version()))) {
    throw Obstacle{
        sidecar["image"].line,
        fmt::format("an earlier release injected it, whose image refuses the flags that inject now "
                    "writes; name an image of {} with --image",
                    version())};
  }
}

// A setting's values in one form, whichever way they were written.
Texts canonical(const Setting& setting, const Texts& values) {
  std::string all;
  for (const auto& value : values) all += (all.empty() ? "" : ",") + value;
  return setting.shape == Setting::Shape::list ? Texts{all} : values;
}

// The flags that releases 0.1.0 and 0.2.0 derived from the probes, where the sidecar's own values differ.
std::multimap<std::string, Texts> earlier_values(const Probes& probes, const Entry& entry) {
  std::multimap<std::string, Texts> values;
  const Probe &asked = probes.asked(), &judged = probes.liveness ? *probes.liveness : asked;
  for (const auto& [section, probe] : {std::pair("app", &asked), std::pair("liveness", &judged)}) {
    const std::string& path = probe->action()["path"].text;
    values.emplace(fmt::format("{}.url", section),
                   Texts{fmt::format("{}://{}:{}{}{}", probe->https ? "https" : "http", example_pod_ip,
                                     probe->port.value_or(0), path.starts_with('/') ? "" : "/", path)});
    Texts headers;
    for (const auto& [name, value] : probe->headers) headers.push_back(fmt::format("{}: {}", name, value));
    values.emplace(fmt::format("{}.headers", section), headers);
  }
  if (entry.writer != Writer::first_release) {
    values.emplace("lag.interval", Texts{asked.handler == Handler::tcp ? "off" : "1s"});
    return values;
  }
  values.emplace("readiness.budget", Texts{write_duration(capped_seconds(asked.timeout) - 200ms)});
  for (const auto* key : {"liveness.hung_after", "liveness.stuck_after"})
    values.emplace(key, Texts{write_duration(capped_seconds(std::max(asked.timeout, judged.timeout)))});
  return values;
}

// A flag that still has the value which follows from the probes was not tuned by the user, so it can go.
void drop_derived_flags(const Workload& workload, Value& sidecar, Value app, const Entry& entry) {
  for (const auto key : wired_probes) restore_key(app, entry.probes, key);
  const Probes own = read_probes(app);
  if (!own.liveness && !own.has_readiness_route()) return;
  Value fresh = new_sidecar(entry.sidecar, entry.port, true);
  pass_probes(fresh, app, workload.spec(), {.add_liveness = entry.add_liveness, .shed = entry.shed});
  auto derived = earlier_values(judged_probes(own, entry), entry);
  for (const auto& [key, given] : derived_settings(fresh)) derived.emplace(key, given.values);

  auto written = settings_of(sidecar).settings;
  for (const auto& [key, values] : derived) {
    const Setting& setting = *find_setting(key);
    if (!entry.set.contains(key) && canonical(setting, written[key]) == canonical(setting, values))
      set_flag(sidecar, key, {});
  }
  // For --set KEY=, those releases wrote no flag. Write an empty one, or the sidecar would derive a value.
  for (const auto& key : entry.set) {
    if (derived.contains(key) && written[key].empty()) set_flag(sidecar, key, {""});
  }
}

// Replaces the probes, user and resources that release 0.1.0 gave the sidecar.
void renew_first_container(const Workload& workload, Value& sidecar, const Entry& entry) {
  const Value blank = blank_sidecar(Value::string(entry.sidecar), Value::number(entry.port));
  sidecar.erase("startupProbe");
  restore_key(sidecar, blank, "livenessProbe");
  for (const auto* key : {"runAsUser", "runAsGroup"}) {
    if (sidecar["securityContext"][key] == Value::number(image_user))
      sidecar.find("securityContext")->erase(key);
  }
  for (const auto* written : {"{requests: {cpu: 100m, memory: 16Mi}, limits: {memory: 64Mi}}",
                              "{requests: {cpu: 100m, memory: 64Mi}, limits: {cpu: 100m, memory: 64Mi}}"}) {
    if (sidecar["resources"] != Value::parse(written)) continue;
    Value resources = sidecar_resources(workload, {}, &sidecar);
    if (resources) sidecar.set("resources", std::move(resources));
  }
}

// Whether the liveness probe asks the sidecar with other timing than its writer gave it.
bool has_tuned_liveness(const Value& app, const Probes& own, const Entry& entry) {
  const Probes judged = judged_probes(own, entry);
  const auto wired = read_probe(app, "livenessProbe");
  if (!wired || !judged.liveness || !asks(wired->written, entry.port) || entry.writer == Writer::component)
    return false;
  LivenessTiming written = judged.injected_timing(false);
  if (entry.writer == Writer::first_release) written.failures = 4;
  return written != timing_of(*wired);
}

}  // namespace

bool needs_upgrade(const Value& sidecar, const Entry& entry) {
  return entry.writer != Writer::inject || !has_flag(sidecar, "probes.host");
}

void upgrade(const Workload& workload, Value& sidecar, Value& app, Entry& entry, const std::string& image) {
  if (image.empty() && !has_flag(sidecar, "probes.readiness")) upgrade_image(sidecar);
  Value original = app;
  restore_probes(original, entry);
  if (entry.writer == Writer::component) {
    // The component of an earlier release wrote only approximate values for these.
    for (const auto* key : {"app.url", "app.interval", "liveness.interval", "liveness.timeout",
                            "readiness.budget", "readiness.max_age"})
      set_flag(sidecar, key, {});
  }
  drop_derived_flags(workload, sidecar, original, entry);
  if (entry.writer == Writer::first_release) renew_first_container(workload, sidecar, entry);
  if (has_tuned_liveness(app, read_probes(original), entry)) restore_key(original, app, "livenessProbe");
  app = std::move(original);
  entry.writer = Writer::inject;
}

}  // namespace stillalive::manifest
