#include "inject/injection.hpp"

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "inject/container.hpp"
#include "inject/obstacles.hpp"
#include "inject/peers.hpp"
#include "inject/resources.hpp"
#include "inject/stacks.hpp"
#include "inject/upgrade.hpp"
#include "inject/wiring.hpp"
#include "manifest/sidecar.hpp"

namespace stillalive::manifest {
namespace {

class Injector {
 public:
  Injector(Workload& workload, Record record, const InjectOptions& options)
      : workload_(workload), record_(std::move(record)), options_(options) {}

  Injection run() && {
    for (const std::string& name : chosen_containers()) {
      // Each container is changed wholly or not at all.
      Value pod = workload_.pod;
      Record record = record_;
      Injection result = result_;
      name_ = name;
      try {
        options_.remove ? remove() : add();
        write_record(workload_, record_);
      } catch (const Obstacle& obstacle) {
        workload_.pod = std::move(pod);
        record_ = std::move(record);
        result_ = std::move(result);
        note(obstacle.line, "left unchanged: " + obstacle.reason);
      }
    }
    if (const std::string warning = options_.survey.autoscaler_warning(workload_);
        !warning.empty() && !record_.entries.empty())
      result_.notes.push_back({workload_.object.line, fmt::format("{}: {}", workload_.title(), warning)});
    return std::move(result_);
  }

 private:
  Value& spec() { return *workload_.pod.find("spec"); }

  bool is_plain_container(const std::string& name) {
    return find_named(spec()["containers"], name) != nullptr;
  }

  Value* find_container(const std::string& name) {
    const Value* found = find_named(spec()["containers"], name);
    return const_cast<Value*>(found ? found : find_named(spec()["initContainers"], name));
  }

  // Adds a note about the current container. A `line` of 0 stands for the workload's line.
  void note(uint32_t line, std::string_view text) {
    result_.notes.push_back({line ? line : workload_.object.line,
                             fmt::format("{}, container {}: {}", workload_.title(), printable(name_), text)});
  }

  std::vector<std::string> chosen_containers() {
    std::vector<std::string> names;
    if (options_.remove) {
      for (const Entry& entry : record_.entries) {
        if (options_.selects(entry.app)) names.push_back(entry.app);
      }
      return names;
    }
    for (const Value* container : workload_.containers()) {
      name_ = (*container)["name"].text;
      if (!options_.selects(name_) || record_.has_sidecar(*container)) continue;
      if (is_plain_container(name_) || !options_.containers.empty() || record_.find(name_)) {
        names.push_back(name_);
      } else if ((*container)["livenessProbe"] && !read_sidecar(*container)) {
        note(container->line, "left unchanged: it is a sidecar itself; name it with --container to watch it");
      }
    }
    return names;
  }

  // An entry for the current container, with a free name and port for its sidecar.
  Entry new_entry() {
    if (spec()["hostNetwork"].is_true() && !options_.port) {
      throw Obstacle{spec()["hostNetwork"].line,
                     "with hostNetwork the sidecar's port is the node's; choose one with --port"};
    }
    Entry entry{.app = name_, .sidecar = "stillalive", .port = options_.port.value_or(default_port())};
    while (record_.has_port(entry.port)) ++entry.port;
    check_port(workload_, entry.port);
    std::set<std::string> taken;
    for (const Value* container : workload_.containers()) {
      taken.insert((*container)["name"].text);
      for (const Value& each : (*container)["ports"].items()) taken.insert(each["name"].text);
    }
    for (int number = 2; taken.contains(entry.sidecar); ++number)
      entry.sidecar = fmt::format("stillalive-{}", number);
    return entry;
  }

  void insert_sidecar(const Entry& entry) {
    const bool native = !options_.plain_container;
    if (!native && !is_plain_container(name_))
      throw Obstacle{spec().line, "a plain container would start too late; leave out --plain-container"};
    if (!native && workload_.runs_to_completion()) {
      throw Obstacle{spec().line,
                     "a plain container would keep the pod from finishing; leave out --plain-container"};
    }
    Value sidecar = new_sidecar(entry.sidecar, entry.port, native);
    if (Value resources = sidecar_resources(workload_, options_.survey.limits_for(workload_)))
      sidecar.set("resources", std::move(resources), "securityContext");
    auto& list = spec().open(native ? "initContainers" : "containers", Kind::sequence, "containers").children;
    // After the init containers, so that their time does not count as the app's startup. If the app is itself
    // an init container, just before it.
    list.insert(native ? std::ranges::find_if(list, is_named(name_)) : list.end(), std::move(sidecar));
  }

  void keep_sidecar(Value& sidecar, Entry& entry) {
    if ((options_.port && !record_.has_port(*options_.port)) ||
        (options_.plain_container && sidecar["restartPolicy"])) {
      throw Obstacle{sidecar.line, "its sidecar has another port or place; use --remove, then inject again"};
    }
    if (needs_upgrade(sidecar, entry))
      upgrade(workload_, sidecar, *find_container(name_), entry, options_.image);
  }

  void add() {
    check_pod(workload_, record_);
    if (!record_.find(name_)) {
      check_app(workload_, record_, *find_container(name_));
      record_.entries.push_back(new_entry());
    }
    Entry& entry = *std::ranges::find(record_.entries, name_, &Entry::app);
    Value original = *find_container(name_);
    restore_probes(original, entry);
    check_app(workload_, record_, original);
    if (Value* kept = find_container(entry.sidecar)) {
      keep_sidecar(*kept, entry);
    } else {
      *find_container(name_) = original;
      entry.writer = Entry::Writer::inject;
      entry.set.clear();
      insert_sidecar(entry);
    }
    add_annotations_volume(spec());
    Value &sidecar = *find_container(entry.sidecar), &app = *find_container(name_);

    const Probes own = read_probes(original);
    const Entry earlier = entry;
    for (const auto key : wired_probes) {
      // An equal probe is not stored again, so that the record keeps the author's order of keys.
      if (!entry.probes.find(key) || !original.find(key) || entry.probes[key] != original[key])
        restore_key(entry.probes, original, key);
    }
    if (own.readiness && !own.has_readiness_route()) entry.probes.erase("readinessProbe");
    entry.add_liveness |= options_.add_liveness && own.with_added_liveness();
    choose_shedding(sidecar, own, entry);
    pass_probes(sidecar, original, spec(), entry);
    mount_annotations(sidecar);
    apply_options(sidecar, original, entry);
    const Sidecar checked = apply_settings(sidecar, entry);

    const bool added_anew = entry.add_liveness && (!earlier.add_liveness || entry.probes != earlier.probes);
    // wire_probes leaves a wired probe's route alone, so start from the author's if the wiring must change.
    if (options_.observe || added_anew || entry.shed != earlier.shed) app = original;
    entry.readyz_timeout = {};
    if (!options_.observe) wire_probes(app, own, checked.written_budget(), entry);
    pass_tuned_window(sidecar, app, own, entry);
    explain(original, own, entry);
    const std::string runtime = stacks_of(checked);
    const bool takes_stacks = !runtime.empty() && prepare_stacks(sidecar, app, runtime, entry.port);
    if (takes_stacks && !options_.observe) {
      add_hook(app, entry, runtime);
    } else {
      remove_hook(app, entry);
    }
    if (takes_stacks || !options_.process.empty()) share_process_namespace(workload_, record_);
    if (!options_.pull_secret.empty() && add_pull_secret(workload_, record_, options_.pull_secret) == 1) {
      note(0,
           "a pod that names a pull secret gets none from its service account; name there too any that the "
           "app needs");
    }
  }

  // The sidecar derives the window that wire_probes writes, so it needs a flag only if the user has changed
  // it.
  void pass_tuned_window(Value& sidecar, const Value& app, const Probes& own, const Entry& entry) const {
    std::vector<std::string> tuned;
    const Probes judged = judged_probes(own, entry);
    if (const auto wired = read_probe(app, "livenessProbe"); wired && judged.liveness && !options_.observe) {
      const Duration window = window_of(*wired);
      if (window != capped_seconds(judged.injected_timing(judged.liveness->can_be_redirected()).window()))
        tuned.push_back(write_duration(window));
    }
    if (!entry.set.contains("liveness.injected_window")) set_flag(sidecar, "liveness.injected_window", tuned);
  }

  // Adds notes on effects that the author may not expect.
  void explain(const Value& app, const Probes& own, const Entry& entry) {
    if (own.readiness && !own.has_readiness_route() && !options_.observe)
      note(own.readiness->written.line, "its readinessProbe is an exec probe, and stays as it is");
    const auto liveness = judged_probes(own, entry).liveness;
    if (!liveness) {
      note(app.line,
           "it has no liveness probe, so it is never restarted; --add-liveness would judge it by its "
           "readiness route");
    } else if (own.liveness && liveness->handler == Handler::tcp) {
      const uint32_t line = own.liveness->written.line;
      if (options_.add_liveness)
        note(line, "--add-liveness has no effect: there is no httpGet or grpc readiness probe to judge by");
      if (!options_.observe) {
        note(line,
             "its tcpSocket livenessProbe is stricter now: it passes only once the app has accepted the "
             "connection");
      }
    }
  }

  // Shedding stays on through later injections, until readiness.max_wait is set to off.
  void choose_shedding(Value& sidecar, const Probes& own, Entry& entry) {
    if (!options_.shed && !entry.shed) return;
    if (!own.has_readiness_route())
      note(0, "it cannot shed load without an httpGet, grpc or tcpSocket readiness probe");
    const std::string key = "readiness.max_wait";
    if (options_.shed && is_off(settings_of(sidecar).setting(key))) {
      set_flag(sidecar, key, {});
      entry.set.erase(key);
    }
    const std::string max_wait = options_.settings.contains(key) ? options_.settings.at(key).back()
                                                                 : settings_of(sidecar).setting(key);
    entry.shed = own.has_readiness_route() && !is_off(max_wait);
  }

  void apply_options(Value& sidecar, const Value& app, Entry& entry) {
    if (!options_.image.empty()) sidecar.set("image", Value::string(options_.image));
    keep_from_root(sidecar, spec());
    if (Value* resources = sidecar.find("resources"))
      fit_resources(*resources, options_.survey.limits_for(workload_));
    if (!options_.process.empty()) set_flag(sidecar, "app.process", {options_.process});
    if (!options_.secret_name.empty() &&
        (!options_.secret_only_to_users || uses_secret(app, spec(), options_.secret_name))) {
      Value source;
      Value& reference = source.open("secretKeyRef", Kind::map);
      reference.set("name", Value::string(options_.secret_name));
      reference.set("key", Value::string(options_.secret_key));
      set_variable(sidecar, "database.url", std::move(source));
    }
    if (options_.peers && entry.peers.empty()) {
      try {
        Value service = peers_service(workload_, name_, entry.sidecar, entry.port);
        entry.peers = service["metadata"]["name"].text;
        set_flag(sidecar, "readiness.peers", {entry.peers});
        result_.services.push_back(std::move(service));
      } catch (const Obstacle& obstacle) {
        note(obstacle.line, "no peers: " + obstacle.reason);
      }
    }
    set_flag(sidecar, "mode", std::vector<std::string>(options_.observe ? 1 : 0, "observe"));
  }

  // After the other options, so that --set overrides them and the sidecar is checked as it will run.
  Sidecar apply_settings(Value& sidecar, Entry& entry) {
    const uint32_t line = find_container(name_)->line;
    const std::string problem_before = options_.settings.empty() ? "" : settings_of(sidecar).problem;
    const bool has_database = has_variable(sidecar, "database.url");
    for (const auto& [key, values] : options_.settings) {
      // A sidecar that was not given the Secret has no database to apply these settings to.
      if (options_.secret_only_to_users && !has_database && is_about_database(key)) continue;
      if (key == "database.url") {
        // It may hold a password, and every process on the node can read a command line.
        set_variable(sidecar, key, Value::string(escape(values.front())));
        set_flag(sidecar, key, {});
      } else {
        set_flag(sidecar, key, values);
      }
      entry.set.insert(key);
      // The one mount that inject writes is that of the annotations.
      if (key == "database.url_file" && !values.front().empty() && sidecar["volumeMounts"].items().size() < 2)
        note(line, "mount database.url_file in its sidecar, or use --database-secret");
    }
    Sidecar checked = settings_of(sidecar);
    for (const auto& warning : checked.warnings) note(line, warning);
    if (checked.problem.empty()) return checked;
    if (options_.settings.empty() || checked.problem == problem_before)
      throw Obstacle{line, "the sidecar would not start: " + checked.problem};
    throw InputError(
        fmt::format("--set: {}, container {}: {}", workload_.title(), printable(name_), checked.problem));
  }

  // Lets the sidecar signal the app. If it cannot, turns liveness.stacks off and returns false.
  bool prepare_stacks(Value& sidecar, const Value& app, std::string_view runtime, int64_t port) {
    if (const std::string obstacle = obstacle_to_stacks(spec(), app, runtime, port); !obstacle.empty()) {
      note(app.line, "no stacks: " + obstacle);
      set_flag(sidecar, "liveness.stacks", {});
      return false;
    }
    if (const std::string advice = run_as_app(sidecar, app, spec()); !advice.empty()) note(app.line, advice);
    return true;
  }

  void remove() {
    const auto entry = std::ranges::find(record_.entries, name_, &Entry::app);
    if (Value* app = find_container(name_)) {
      restore_probes(*app, *entry);
      remove_hook(*app, *entry);
    }
    for (const auto* list : {"initContainers", "containers"}) {
      if (find_named(spec()[list], entry->sidecar))
        std::erase_if(spec().find(list)->children, is_named(entry->sidecar));
    }
    for (const Value* container : workload_.containers()) {
      if (const Value* probe = probe_on(*container, entry->port)) {
        throw Obstacle{
            probe->line,
            fmt::format("this {} asks the sidecar, and would fail without it; change it first", probe->key)};
      }
    }
    record_.entries.erase(entry);
  }

  Workload& workload_;
  Record record_;
  const InjectOptions& options_;
  std::string name_;  // of the current app container
  Injection result_;
};

}  // namespace

Injection inject(const yaml::File& file, Workload& workload, const InjectOptions& options) {
  try {
    return Injector(workload, read_record(file, workload), options).run();
  } catch (const Obstacle& obstacle) {
    return {
        .notes = {{obstacle.line, fmt::format("{}: left unchanged: {}", workload.title(), obstacle.reason)}}};
  }
}

}  // namespace stillalive::manifest
