#include "manifest/injection.hpp"

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "manifest/container.hpp"
#include "manifest/derived.hpp"
#include "manifest/first_release.hpp"
#include "manifest/peers.hpp"
#include "manifest/receipt.hpp"
#include "manifest/sidecar.hpp"
#include "manifest/stacks.hpp"
#include "manifest/wiring.hpp"

namespace stillalive::manifest {
namespace {

constexpr std::array<std::string_view, 2> wired_probes{"livenessProbe", "readinessProbe"};

auto is_named(const std::string& name) {
  return [&name](const Value& container) { return container["name"].text == name; };
}

int64_t port_of(const Value& entry) { return parse_number<int64_t>(entry["port"].text).value_or(0); }

const Value* probe_on(const Value& container, int64_t port) {
  for (const auto* key : {"startupProbe", "readinessProbe", "livenessProbe"}) {
    for (const auto handler : handler_keys) {
      if (container[key][handler]["port"].text == std::to_string(port)) return &container[key];
    }
  }
  return nullptr;
}

bool is_contested(const Value& value) {
  return (value.origin && value.origin->contested) || std::ranges::any_of(value.children, is_contested);
}

bool was_set(const Value& entry, std::string_view key) {
  return std::ranges::count(entry["set"].items(), key, &Value::text) > 0;
}

// The probes that the sidecar stands in for.
Probes judged_probes(const Probes& own, const Value& entry) {
  return entry["addLiveness"].is_true() ? with_added_liveness(own).value_or(own) : own;
}

// Empty for a container that no longer looks like a sidecar.
Sidecar settings_of(const Value& sidecar) { return read_sidecar(sidecar).value_or(Sidecar()); }

// The timing that inject gave a sidecar for the probes in `entry`.
std::vector<Flag> earlier_timing(Value app, const Value& entry) {
  for (const auto key : wired_probes) app.set(key, entry[key]);
  const Probes own = read_probes(app);
  if (!own.liveness && !own.has_readiness_route()) return {};
  return timing_flags(judged_probes(own, entry));
}

class Injector {
 public:
  Injector(Workload& workload, Value receipt, const InjectOptions& options)
      : workload_(workload), receipt_(std::move(receipt)), options_(options) {}

  Injection run() && {
    for (const std::string& name : chosen_containers()) {
      // Each container is changed wholly or not at all.
      Value pod = workload_.pod, receipt = receipt_;
      Injection result = result_;
      try {
        options_.remove ? remove(name) : add(name);
        write_receipt(workload_, receipt_);
      } catch (const Obstacle& obstacle) {
        workload_.pod = std::move(pod);
        receipt_ = std::move(receipt);
        result_ = std::move(result);
        note(obstacle.line, name, "left unchanged: " + obstacle.reason);
      }
    }
    return std::move(result_);
  }

 private:
  Value& spec() { return *workload_.pod.find("spec"); }
  const Value& entries() const { return receipt_["containers"]; }

  Value* find_in(std::string_view list, const std::string& name) {
    if (spec()[list].items().empty()) return nullptr;
    auto& containers = spec().find(list)->children;
    const auto found = std::ranges::find_if(containers, is_named(name));
    return found == containers.end() ? nullptr : &*found;
  }

  Value* find_container(const std::string& name) {
    Value* found = find_in("containers", name);
    return found ? found : find_in("initContainers", name);
  }

  bool is_our_sidecar(const Value& container) const {
    return std::ranges::any_of(entries().children,
                               [&](const Value& entry) { return entry["sidecar"] == container["name"]; });
  }

  void note(uint32_t line, const std::string& container, std::string_view text) {
    result_.notes.push_back(
        {line ? line : workload_.object.line,
         fmt::format("{}, container {}: {}", workload_.title(), printable(container), text)});
  }

  std::vector<std::string> chosen_containers() {
    std::vector<std::string> names;
    if (options_.remove) {
      for (const Value& entry : entries().children) {
        if (options_.selects(entry.key)) names.push_back(entry.key);
      }
      return names;
    }
    for (const Value* container : workload_.containers()) {
      const std::string& name = (*container)["name"].text;
      if (!options_.selects(name) || is_our_sidecar(*container)) continue;
      if (find_in("containers", name) || !options_.containers.empty() || entries()[name]) {
        names.push_back(name);
      } else if ((*container)["livenessProbe"] && !read_sidecar(*container)) {
        note(container->line, name,
             "left unchanged: it is a sidecar itself; name it with --container to watch it");
      }
    }
    return names;
  }

  void check_pod(const std::string& name) {
    for (const auto* holder : {"labels", "annotations"}) {
      if (const Value& choice = workload_.pod["metadata"][holder][inject_label];
          lower(choice.text) == "false")
        throw Obstacle{choice.line, fmt::format("the pod opts out with {}", inject_label)};
    }
    if (spec()["os"]["name"].text == "windows" ||
        spec()["nodeSelector"]["kubernetes.io/os"].text == "windows") {
      throw Obstacle{spec().line, "the sidecar runs only on Linux"};
    }
    if (is_contested(workload_.object)) {
      throw Obstacle{
          spec().line,
          "a key stands before a << that sets it too, and parsers differ on which wins; move the << first"};
    }
    size_t namesakes = 0;
    for (const Value* container : workload_.containers()) {
      namesakes += is_named(name)(*container) ? 1U : 0U;
      if (!is_our_sidecar(*container) && read_sidecar(*container)) {
        throw Obstacle{container->line, "the pod has a stillalive container that inject did not write"};
      }
    }
    if (name.empty() || namesakes > 1) throw Obstacle{spec().line, "it needs a name of its own"};
  }

  void check_probes(const Value& app, const Probes& probes) const {
    const auto& [startup, readiness, liveness] = probes;
    if (!liveness && !readiness)
      throw Obstacle{app.line, "it has no liveness or readiness probe to take its address from"};
    if (const Probe& probe = liveness ? *liveness : *readiness; probe.handler == Handler::exec) {
      throw Obstacle{
          probe.written.line,
          fmt::format(
              "its {} is an exec probe, which the sidecar cannot run; write it as httpGet, grpc or tcpSocket",
              probe.written.key)};
    }
    for (const Value& entry : entries().children) {
      if (const Value* probe = probe_on(app, port_of(entry))) {
        throw Obstacle{
            probe->line,
            fmt::format("its {} asks a sidecar, but the annotation does not say what it was", probe->key)};
      }
    }
  }

  // The name and port of a new sidecar.
  Value new_entry() {
    if (spec()["hostNetwork"].is_true() && !options_.port) {
      throw Obstacle{spec()["hostNetwork"].line,
                     "with hostNetwork the sidecar's port is the node's; choose one with --port"};
    }
    int64_t port = options_.port.value_or(default_port());
    while (uses_port(port)) ++port;
    if (port > UINT16_MAX) throw Obstacle{spec().line, "no port is left; choose a lower one with --port"};
    std::set<std::string> taken;
    for (const Value* container : workload_.containers()) {
      if (probe_on(*container, port) || std::ranges::count(tcp_ports(*container), port) > 0) {
        throw Obstacle{container->line,
                       fmt::format("port {} is already in use in the pod; choose another with --port", port)};
      }
      taken.insert((*container)["name"].text);
      for (const Value& each : (*container)["ports"].items()) taken.insert(each["name"].text);
    }
    std::string name = "stillalive";
    for (int number = 2; taken.contains(name); ++number) name = fmt::format("stillalive-{}", number);
    Value entry;
    entry.set("sidecar", Value::string(name));
    entry.set("port", Value::number(port));
    return entry;
  }

  Value& insert_sidecar(const std::string& app, const Value& entry) {
    const bool native = !options_.plain_container;
    if (!native && (workload_.runs_to_completion() || !find_in("containers", app))) {
      throw Obstacle{spec().line,
                     find_in("containers", app)
                         ? "a plain container would keep the pod from finishing; leave out --plain-container"
                         : "a plain container would start too late; leave out --plain-container"};
    }
    Value sidecar = new_sidecar(workload_, entry["sidecar"].text, port_of(entry), native);
    auto& list = spec().open(native ? "initContainers" : "containers", Kind::sequence, "containers").children;
    // After the init containers, whose time is not the app's; but before an app that is one of them.
    return *list.insert(native ? std::ranges::find_if(list, is_named(app)) : list.end(), std::move(sidecar));
  }

  void add(const std::string& name) {
    check_pod(name);
    const Value earlier = entries()[name];
    Value original = *find_container(name);
    if (earlier) restore_probes(original, earlier, port_of(earlier));
    const Probes own = read_probes(original);
    check_probes(original, own);
    Value entry = earlier ? earlier : new_entry();

    const bool is_new = !find_container(entry["sidecar"].text);
    Value& sidecar = is_new ? insert_sidecar(name, entry) : kept_sidecar(entry);
    Value& app = *find_container(name);
    // The kustomize component cannot derive exact settings from the probes, so inject derives them anew.
    const bool afresh = is_new || entry[component_key];
    if (afresh) {
      entry.set("rule", Value::string("veto"));
      entry.erase(component_key);
      entry.erase("set");
      app = original;
    }
    const bool is_veto = static_cast<bool>(entry["rule"]);
    if (!is_veto) check_first_release(sidecar, name);
    if (is_veto || !(options_.observe || asks(app["livenessProbe"], port_of(entry)))) {
      if (own.liveness) require_known_fields(*own.liveness);
      if (own.has_readiness_route()) require_known_fields(*own.readiness);
    }

    entry.erase(readyz_timeout_key);
    for (const auto key : wired_probes) {
      if (const Value* probe = original.find(key); !probe) {
        entry.erase(key);
      } else if (!entry.find(key) || entry[key] != *probe) {
        entry.set(key, *probe);
      }
    }
    if (options_.add_liveness && with_added_liveness(own)) entry.set("addLiveness", Value::parse("true"));
    // What the user has tuned stays, unless the probes that it was made from have changed.
    const auto changed = [&](std::string_view key) { return entry[key] != earlier[key]; };
    if (afresh || std::ranges::any_of(wired_probes, changed) || changed("addLiveness")) {
      derive(sidecar, original, entry, afresh ? Value() : earlier);
      if (entry["addLiveness"] && with_added_liveness(own)) app = original;
    }
    apply_options(sidecar, name, entry);
    apply_settings(sidecar, original, entry);
    apply_shedding(sidecar, original, entry);
    if (entry["shed"] != earlier["shed"]) app = original;

    if (options_.observe) {
      app = original;
    } else if (is_veto) {
      const std::string budget = settings_of(sidecar).setting("readiness.budget");
      wire_probes(app, own, judged_probes(own, entry), budget.empty() ? 0s : parse_duration(trim(budget)),
                  port_of(entry), entry);
    } else {
      if (!app["livenessProbe"])
        note(app.line, name, "it had no liveness probe; from now on it is restarted if it hangs");
      first_release::wire_probes(app, own, port_of(entry), spec());
    }
    explain(original, own, entry);
    const bool takes_stacks = apply_stacks(sidecar, app, entry);
    receipt_.open("containers", Kind::map).set(name, entry);
    if (takes_stacks || !options_.process.empty()) share_process_namespace(workload_, receipt_);
    if (!options_.pull_secret.empty() && add_pull_secret(workload_, receipt_, options_.pull_secret) == 1) {
      note(0, name,
           "a pod that names a pull secret gets none from its service account; name there too any that the "
           "app needs");
    }
  }

  Value& kept_sidecar(const Value& entry) {
    Value& sidecar = *find_container(entry["sidecar"].text);
    if ((options_.port && !uses_port(*options_.port)) ||
        (options_.plain_container && sidecar["restartPolicy"])) {
      throw Obstacle{sidecar.line, "its sidecar has another port or place; use --remove, then inject again"};
    }
    return sidecar;
  }

  void check_first_release(const Value& sidecar, const std::string& name) {
    std::string later = options_.add_liveness ? "--add-liveness" : options_.shed ? "--shed" : "";
    for (const auto& [key, values] : options_.settings) {
      if (!first_release::has_setting(key)) later = key;
    }
    if (!later.empty()) {
      throw Obstacle{
          sidecar.line,
          fmt::format("release 0.1.0 injected it, and has no {}; use --remove, then inject again", later)};
    }
    note(sidecar.line, name,
         "it keeps the probes and rule of release 0.1.0, which can miss a hang; for the present ones use "
         "--remove, then inject again");
  }

  // `earlier` is the entry that the sidecar's flags were last derived from.
  void derive(Value& sidecar, const Value& original, const Value& entry, const Value& earlier) {
    const Probes probes = judged_probes(read_probes(original), entry);
    const bool host_network = spec()["hostNetwork"].is_true();
    std::vector<Flag> flags;
    if (entry["rule"]) {
      flags = route_flags(original, probes.asked(), separate_liveness(probes), host_network);
      Sidecar present = settings_of(sidecar);
      const auto derived = earlier_timing(original, earlier);
      for (const Flag& flag : timing_flags(probes)) {
        const auto was = std::ranges::find(derived, flag.key, &Flag::key);
        const bool tuned = was != derived.end() && was->values != present.settings[std::string(flag.key)];
        if (!tuned) flags.push_back(flag);
      }
    } else {
      flags = first_release::flags(sidecar, original, probes, host_network);
    }
    for (const Flag& flag : flags) {
      if (!was_set(entry, flag.key)) set_flag(sidecar, flag);
    }
  }

  // What the author would not expect, or may want.
  void explain(const Value& app, const Probes& own, const Value& entry) {
    const std::string& name = app["name"].text;
    if (own.readiness && !own.has_readiness_route() && !options_.observe)
      note(own.readiness->written.line, name, "its readinessProbe is an exec probe, and stays as it is");
    if (!entry["rule"]) return;
    const auto liveness = judged_probes(own, entry).liveness;
    if (!liveness) {
      note(app.line, name,
           "it has no liveness probe, so it is never restarted; --add-liveness would judge it by its "
           "readiness route");
    } else if (own.liveness && liveness->handler == Handler::tcp) {
      const uint32_t line = own.liveness->written.line;
      if (options_.add_liveness)
        note(line, name,
             "--add-liveness has no effect: there is no httpGet or grpc readiness probe to judge by");
      if (!options_.observe) {
        note(line, name,
             "its tcpSocket livenessProbe is stricter now: it passes only once the app has accepted the "
             "connection");
      }
    }
  }

  bool uses_port(int64_t port) const {
    return std::ranges::any_of(entries().children,
                               [&](const Value& entry) { return port_of(entry) == port; });
  }

  void apply_options(Value& sidecar, const std::string& name, Value& entry) {
    if (!options_.image.empty()) sidecar.set("image", Value::string(options_.image));
    if (entry["rule"] && first_release::is_image(options_.image)) {
      throw InputError("--image: release 0.1.0 refuses the flags that inject now writes; name a later image");
    }
    keep_from_root(sidecar, spec());
    if (!options_.process.empty()) set_flag(sidecar, "app.process", {options_.process});
    if (!options_.secret_name.empty()) {
      Value source;
      Value& reference = source.open("valueFrom", Kind::map).open("secretKeyRef", Kind::map);
      reference.set("name", Value::string(options_.secret_name));
      reference.set("key", Value::string(options_.secret_key));
      set_variable(sidecar, "database.url", std::move(source));
    }
    if (options_.peers && !entry["peers"]) {
      try {
        Value service = peers_service(workload_, name, entry["sidecar"].text, port_of(entry));
        set_flag(sidecar, "readiness.peers", {entry.set("peers", service["metadata"]["name"]).text});
        result_.services.push_back(std::move(service));
      } catch (const Obstacle& obstacle) {
        note(obstacle.line, name, "no peers: " + obstacle.reason);
      }
    }
    set_flag(sidecar, "mode", std::vector<std::string>(options_.observe ? 1 : 0, "observe"));
  }

  // After the other options, so that --set overrides them and the sidecar is checked as it will run.
  void apply_settings(Value& sidecar, const Value& app, Value& entry) {
    const std::string problem_before = options_.settings.empty() ? "" : settings_of(sidecar).problem;
    for (const auto& [key, values] : options_.settings) {
      if (key == "database.url") {
        // Every process on the node can read a flag.
        Value source;
        source.set("value", Value::string(values.empty() ? "" : escape(values.front())));
        set_variable(sidecar, key, std::move(source));
        set_flag(sidecar, key, {});
      } else {
        set_flag(sidecar, key, values);
      }
      if (!was_set(entry, key)) entry.open("set", Kind::sequence).children.push_back(Value::string(key));
      if (key == "database.url_file" && !values.empty() && !sidecar["volumeMounts"])
        note(app.line, app["name"].text, "mount database.url_file in its sidecar, or use --database-secret");
    }
    const std::string problem = settings_of(sidecar).problem;
    if (problem.empty()) return;
    if (options_.settings.empty() || problem == problem_before)
      throw Obstacle{app.line, "the sidecar would not start: " + problem};
    throw InputError(
        fmt::format("--set: {}, container {}: {}", workload_.title(), printable(app["name"].text), problem));
  }

  // Shedding stays on through later injections, until readiness.max_wait is set to off.
  void apply_shedding(Value& sidecar, const Value& app, Value& entry) {
    if (!options_.shed && !entry["shed"]) return;
    const Probes own = read_probes(app);
    const auto is_off = [&] {
      const std::string max_wait = lower(trim(settings_of(sidecar).setting("readiness.max_wait")));
      return max_wait.empty() || max_wait == "off" || max_wait == "false";
    };
    if (!own.has_readiness_route()) {
      note(app.line, app["name"].text,
           "it cannot shed load without an httpGet, grpc or tcpSocket readiness probe");
    } else if (options_.shed && is_off() && !options_.settings.contains("readiness.max_wait")) {
      set_flag(sidecar, "readiness.max_wait", {std::string(default_max_wait)});
    }
    const bool sheds = own.has_readiness_route() && !is_off();
    for (const Flag& flag : threshold_flags(sheds ? &*own.readiness : nullptr)) {
      if (!was_set(entry, flag.key)) set_flag(sidecar, flag);
    }
    entry.set("shed", Value::parse("true"));
    if (!sheds) entry.erase("shed");
  }

  // Returns whether liveness.stacks is on.
  bool apply_stacks(Value& sidecar, Value& app, Value& entry) {
    const std::string runtime = stacks_of(settings_of(sidecar));
    bool is_on = !runtime.empty();
    const std::string obstacle = is_on ? obstacle_to_stacks(spec(), app, runtime, port_of(entry)) : "";
    if (!obstacle.empty()) {
      note(app.line, app["name"].text, "no stacks: " + obstacle);
      set_flag(sidecar, "liveness.stacks", {});
      is_on = false;
    }
    if (const std::string advice = is_on ? run_as_app(sidecar, app, spec()) : ""; !advice.empty())
      note(app.line, app["name"].text, advice);
    if (is_on && !options_.observe) {
      add_hook(app, entry, runtime, port_of(entry));
    } else {
      remove_hook(app, entry, port_of(entry));
    }
    return is_on;
  }

  void remove(const std::string& name) {
    Value entry = entries()[name];
    if (Value* app = find_container(name)) {
      restore_probes(*app, entry, port_of(entry));
      remove_hook(*app, entry, port_of(entry));
    }
    for (const auto* list : {"initContainers", "containers"}) {
      if (find_in(list, entry["sidecar"].text))
        std::erase_if(spec().find(list)->children, is_named(entry["sidecar"].text));
    }
    for (const Value* container : workload_.containers()) {
      if (const Value* probe = probe_on(*container, port_of(entry))) {
        throw Obstacle{
            probe->line,
            fmt::format("this {} asks the sidecar, and would fail without it; change it first", probe->key)};
      }
    }
    receipt_.find("containers")->erase(name);
  }

  Workload& workload_;
  Value receipt_;
  const InjectOptions& options_;
  Injection result_;
};

}  // namespace

Injection inject(const yaml::Source& source, Workload& workload, const InjectOptions& options) {
  try {
    return Injector(workload, read_receipt(source, workload), options).run();
  } catch (const Obstacle& obstacle) {
    return {
        .notes = {{obstacle.line, fmt::format("{}: left unchanged: {}", workload.title(), obstacle.reason)}}};
  }
}

}  // namespace stillalive::manifest
