#include "pods/view.hpp"

#include "base/format.hpp"
#include "base/text.hpp"
#include "inject/obstacles.hpp"
#include "manifest/sidecar.hpp"

namespace stillalive::pods {
namespace {

constexpr int deepest_list = 100;
constexpr size_t longest_text = 1000;

// These accept a missing or mistyped field: pods differ in what they hold, and so do versions of the sidecar.
std::string words(const Json& value) {
  return value.is_string() ? printable(value.get_ref<const std::string&>(), longest_text) : "";
}

double amount(const Json& value) { return value.is_number() ? std::clamp(value.get<double>(), 0.0, 1e9) : 0; }
int64_t count(const Json& value) { return static_cast<int64_t>(amount(value)); }

// As kubectl writes an age.
std::string age(const Json& value) {
  const int64_t total = count(value);
  if (!value.is_number()) return "-";
  if (total < 120) return fmt::format("{}s", total);
  if (total < 7200) return fmt::format("{}m", total / 60);
  return total < 172800 ? fmt::format("{}h", total / 3600) : fmt::format("{}d", total / 86400);
}

manifest::Value as_manifest(const Json& json) {
  if (json.is_string()) return manifest::Value::string(json.get<std::string>());
  if (json.is_primitive()) return manifest::Value::parse(json.dump());
  auto value = manifest::Value::empty(json.is_array() ? yaml::Kind::sequence : yaml::Kind::map);
  for (const auto& child : json.items())
    value.children.emplace_back(as_manifest(child.value())).key = child.key();
  return value;
}

std::string workload_of(const Json& metadata) {
  for (const Json& owner : field(metadata, "ownerReferences")) {
    if (field(owner, "controller") != true) continue;
    const auto kind = lower(words(field(owner, "kind"))), name = words(field(owner, "name"));
    // A Deployment names its ReplicaSets after itself and this hash.
    const auto hash = '-' + words(field(metadata, "labels", "pod-template-hash"));
    if (kind != "replicaset" || !name.ends_with(hash)) return fmt::format("{}/{}", kind, name);
    return "deployment/" + name.substr(0, name.size() - hash.size());
  }
  return "pod/" + words(field(metadata, "name"));
}

// The restart count of the container that inject's annotation pairs with this sidecar. If it names none, the
// sum over all containers but the sidecar.
int64_t restarts_of(const Json& pod, const std::string& sidecar) {
  const Json& annotation = field(pod, "metadata", "annotations", "stillalive/injected");
  const auto record =
      Json::parse(annotation.is_string() ? annotation.get<std::string>() : "", nullptr, false);
  int64_t restarts = 0;
  for (const Json& container : field(pod, "status", "containerStatuses")) {
    const auto name = words(field(container, "name"));
    if (words(field(record, "containers", name, "sidecar")) == sidecar)
      return count(field(container, "restartCount"));
    if (name != sidecar) restarts += count(field(container, "restartCount"));
  }
  return restarts;
}

std::string why_not_running(const Json& status, const std::string& sidecar) {
  for (const char* list : {"initContainerStatuses", "containerStatuses"}) {
    for (const Json& container : field(status, list)) {
      if (words(field(container, "name")) != sidecar) continue;
      if (field(container, "state").contains("running")) return "";
      return "the sidecar is not running: " + words(field(container, "state", "waiting", "reason")) +
             words(field(container, "state", "terminated", "reason"));
    }
  }
  return "the sidecar is not running: the pod is " + words(field(status, "phase"));
}

void add_sidecars(const Json& pod, std::vector<Row>& rows) {
  for (const char* list : {"initContainers", "containers"}) {
    for (const Json& container : field(pod, "spec", list)) {
      const auto sidecar = manifest::read_sidecar(as_manifest(container));
      if (!sidecar) continue;
      const auto name = words(field(container, "name"));
      const Json& ports = field(container, "ports");
      const auto declared =
          ports.empty() ? manifest::default_port() : count(field(ports.front(), "containerPort"));
      rows.push_back({.space = words(field(pod, "metadata", "namespace")),
                      .pod = words(field(pod, "metadata", "name")),
                      .container = name,
                      .workload = workload_of(field(pod, "metadata")),
                      .port = sidecar->port.value_or(declared),
                      .restarts = restarts_of(pod, name),
                      .terminating = field(pod, "metadata", "deletionTimestamp").is_string(),
                      .trouble = why_not_running(field(pod, "status"), name)});
    }
  }
}

Row without_sidecar(const Json& pod, const NamespaceLookup& namespace_named) {
  const auto space = words(field(pod, "metadata", "namespace"));
  const auto reason = manifest::skip_reason(as_manifest(pod), as_manifest(namespace_named(space)));
  return {.space = space,
          .pod = words(field(pod, "metadata", "name")),
          .workload = workload_of(field(pod, "metadata")),
          .restarts = restarts_of(pod, "stillalive"),
          .trouble = printable(reason, longest_text)};
}

struct Restarts {
  int64_t total = 0;
  std::map<std::string, int64_t> by_state;  // restarts that no sidecar reports count as "unknown"
  bool observing = false;
};

// By namespace and workload.
std::map<std::pair<std::string, std::string>, Restarts> restarts_by_workload(const std::vector<Row>& rows) {
  std::map<std::pair<std::string, std::string>, Restarts> workloads;
  for (const Row& row : rows) {
    if (!row.has_sidecar()) continue;
    Restarts& restarts = workloads[{row.space, row.workload}];
    restarts.observing |= field(row.status, "mode") == "observe";
    int64_t seen = 0;
    for (const auto& state : field(row.status, "app_restarts").items()) {
      if (count(state.value()) > 0) restarts.by_state[printable(state.key(), 40)] += count(state.value());
      seen += count(state.value());
    }
    if (row.restarts > seen) restarts.by_state["unknown"] += row.restarts - seen;
    restarts.total += std::max(seen, row.restarts);
  }
  return workloads;
}

std::string sentence(Restarts restarts) {
  if (restarts.total == 0) return "no restarts";
  const auto busy = restarts.by_state.extract("busy");
  auto text = fmt::format("{} restart{}, {} of them while the app was busy and serving", restarts.total,
                          restarts.total == 1 ? "" : "s", busy ? busy.mapped() : 0);
  for (const auto& [state, times] : restarts.by_state) {
    text += state == "unknown" ? fmt::format(", {} in an unknown state", times)
                               : fmt::format(", {} while it was {}", times, state);
  }
  return text;
}

struct Line {
  std::string space, name, mode = "-", state, lasted = "-", wait = "-", restarts, version = "-", tuned = "-",
                           reason;

  std::vector<std::string> cells(Layout layout) const {
    std::vector<std::string> cells{name, mode, state, lasted, wait, restarts};
    if (layout.with_namespaces) cells.insert(cells.begin(), space);
    if (layout.wide) cells.insert(cells.end(), {version, tuned});
    cells.push_back(reason);
    return cells;
  }
};

Line line_of(const Row& row) {
  const bool is_named = row.has_sidecar() && row.container != "stillalive";
  Line line{.space = row.space,
            .name = is_named ? row.pod + '/' + row.container : row.pod,
            .state = row.has_sidecar() ? "unreachable" : "no sidecar",
            .restarts = std::to_string(row.restarts),
            .reason = row.trouble};
  if (row.status.is_null()) return line;
  line.mode = field(row.status, "hold_seconds").is_number() ? "hold" : words(field(row.status, "mode"));
  line.version = words(field(row.status, "version"));
  if (const Json& wait = field(row.status, "request_wait_seconds"); wait.is_number())
    line.wait = fmt::format("{:.2f}s", amount(wait));
  for (const Json& setting : field(row.status, "annotations", "tuned"))
    line.tuned = (line.tuned == "-" ? "" : line.tuned + ' ') + words(setting);
  // A sidecar of an older version has no summary.
  const Json& summary = field(row.status, "summary");
  const bool is_old = summary.is_null();
  line.state = words(is_old ? field(row.status, "state") : field(summary, "condition"));
  line.lasted = age(field(is_old ? row.status : summary, "for_seconds"));
  line.reason = words(is_old ? field(row.status, "message") : field(summary, "detail"));
  if (const Json& unanswered = field(row.status, "clients_unanswered_seconds");
      is_old && count(unanswered) > 0)
    line.reason = fmt::format("clients unanswered for {}; {}", age(unanswered), line.reason);
  if (line.reason.empty()) line.reason = "-";
  return line;
}

}  // namespace

Namespaces read_namespaces(std::string_view text) {
  const auto shallow = [](int depth, Json::parse_event_t, Json&) { return depth <= deepest_list; };
  const Json read = Json::parse(text, shallow, false);
  Namespaces namespaces;
  const auto add = [&](const Json& item) {
    namespaces[words(field(item, "metadata", "name"))]["metadata"]["labels"] =
        field(item, "metadata", "labels");
  };
  add(read);
  for (const Json& item : field(read, "items")) add(item);
  return namespaces;
}

std::vector<Row> find_sidecars(std::string_view pod_list, const NamespaceLookup& namespace_named) {
  std::vector<Row> rows;
  // Each pod is dropped once it is read, since a large cluster's list would fill the memory.
  const auto read_pod = [&](int depth, Json::parse_event_t event, Json& value) {
    if (depth > deepest_list) throw std::runtime_error("kubectl's list of pods is nested too deeply");
    if (depth != 2 || event != Json::parse_event_t::object_end) return true;
    const size_t before = rows.size();
    add_sidecars(value, rows);
    if (namespace_named && rows.size() == before && value.contains("spec"))
      rows.push_back(without_sidecar(value, namespace_named));
    return false;
  };
  if (!field(Json::parse(pod_list, read_pod, false), "items").is_array())
    throw std::runtime_error(fmt::format("kubectl printed no list of pods: \"{}\"", printable(pod_list, 60)));
  return rows;
}

std::string as_table(const std::vector<Row>& rows, Layout layout) {
  const Line heading{"NAMESPACE", "NAME",     "MODE",    "STATE", "FOR",
                     "WAIT",      "RESTARTS", "VERSION", "TUNED", "REASON"};
  std::vector<std::vector<std::string>> lines(1, heading.cells(layout));
  for (const Row& row : rows) lines.push_back(line_of(row).cells(layout));
  std::vector<size_t> widths(lines.front().size() - 1);  // the last column has none
  for (const auto& line : lines) {
    for (size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], line[i].size());
  }
  std::string table, summary;
  for (const auto& line : lines) {
    for (size_t i = 0; i < widths.size(); ++i) table += fmt::format("{:{}}   ", line[i], widths[i]);
    table += line.back() + '\n';
  }
  for (const auto& [name, restarts] : restarts_by_workload(rows)) {
    if (restarts.observing)
      summary += fmt::format("  {}{}: {}\n", layout.with_namespaces ? name.first + ' ' : "", name.second,
                             sentence(restarts));
  }
  return summary.empty() ? table : table + "\nIn observe mode:\n" + summary;
}

std::string as_json(const std::vector<Row>& rows) {
  Json json{{"pods", Json::array()}, {"workloads", Json::array()}};
  for (const Row& row : rows) {
    json["pods"].push_back({{"namespace", row.space},
                            {"name", row.pod},
                            {"container", row.has_sidecar() ? Json(row.container) : Json()},
                            {"workload", row.workload},
                            {"restarts", row.restarts},
                            {"error", row.status.is_null() ? Json(row.trouble) : Json()},
                            {"status", row.status}});
  }
  for (const auto& [name, restarts] : restarts_by_workload(rows)) {
    json["workloads"].push_back({{"namespace", name.first},
                                 {"name", name.second},
                                 {"observing", restarts.observing},
                                 {"restarts", restarts.total},
                                 {"restarts_by_state", restarts.by_state}});
  }
  return json.dump(2, ' ', /*ensure_ascii=*/true) + '\n';
}

}  // namespace stillalive::pods
