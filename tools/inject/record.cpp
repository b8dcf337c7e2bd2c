#include "inject/record.hpp"

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "edit/writer.hpp"
#include "inject/component.hpp"
#include "inject/container.hpp"
#include "inject/wiring.hpp"

namespace stillalive::manifest {
namespace {

// Releases 0.1.0 and 0.2.0 read this format too, and do no harm with it: they refuse to update a sidecar
// whose flags they do not know, and their --remove leaves only an unused volume behind.
constexpr int64_t record_format = 1;
constexpr size_t largest_record = 65536;  // Kubernetes allows 256 KiB for all of a pod's annotations
constexpr std::string_view sharing = "shareProcessNamespace", pull_secrets = "imagePullSecrets";

Value take(Value& map, std::string_view key) {
  Value value = map[key];
  map.erase(key);
  return value;
}

void put(Value& map, std::string_view key, const Value& value) {
  if (value) map.set(key, value);
}

Entry read_entry(Value json) {
  Entry entry{.app = json.key,
              .sidecar = take(json, "sidecar").text,
              .port = parse_number<uint16_t>(take(json, "port").text).value_or(0),
              .add_liveness = take(json, "addLiveness").is_true(),
              .shed = take(json, "shed").is_true(),
              .peers = take(json, "peers").text,
              .faulthandler = take(json, "faulthandler").is_true(),
              .empty = take(json, "empty"),
              .readyz_timeout = take(json, "readyzTimeout")};
  for (const auto key : wired_probes) {
    if (json.find(key)) entry.probes.set(key, take(json, key));
  }
  const Value keys = take(json, "set");
  for (const Value& key : keys.items()) entry.set.insert(key.text);
  if (take(json, "component")) entry.writer = Entry::Writer::component;
  // Only release 0.1.0 wrote no `rule`. Its value is not used.
  if (!take(json, "rule")) {
    entry.writer = Entry::Writer::first_release;
    entry.add_liveness = !entry.probes["livenessProbe"];  // that release always added one
  }
  entry.later_keys = std::move(json);
  return entry;
}

Value write_entry(const Entry& entry) {
  Value json;
  const auto put_flag = [&](std::string_view key, bool is_on) {
    if (is_on) json.set(key, Value::parse("true"));
  };
  json.set("sidecar", Value::string(entry.sidecar));
  json.set("port", Value::number(entry.port));
  if (entry.writer != Entry::Writer::first_release) json.set("rule", Value::string("veto"));
  put_flag("component", entry.writer == Entry::Writer::component);
  for (const auto key : wired_probes) restore_key(json, entry.probes, key);
  put_flag("addLiveness", entry.add_liveness);
  for (const auto& key : entry.set) json.open("set", Kind::sequence).children.push_back(Value::string(key));
  put_flag("shed", entry.shed);
  if (!entry.peers.empty()) json.set("peers", Value::string(entry.peers));
  put_flag("faulthandler", entry.faulthandler);
  put(json, "empty", entry.empty);
  put(json, "readyzTimeout", entry.readyz_timeout);
  for (const Value& later : entry.later_keys.children) json.set(later.key, later);
  return json;
}

Record parse_record(const yaml::File& file, const Value& annotation) {
  Value json;
  try {
    if (annotation.text.size() <= largest_record)
      json = Value::parse(annotation.text, {.depth = 20, .nodes = largest_record, .expansion = 0});
  } catch (const InputError&) {
    json = {};  // reported below, with the annotation's line in the file
  }
  const auto format = parse_number<int64_t>(take(json, "format").text);
  const Value containers = take(json, "containers");
  Record record{
      .empty = take(json, "empty"), .pull_secrets = take(json, pull_secrets), .sharing = take(json, sharing)};
  record.later_keys = std::move(json);
  for (const Value& entry : containers.children) record.entries.push_back(read_entry(entry));
  const auto is_whole = [](const Entry& entry) {
    return !entry.sidecar.empty() && entry.sidecar != entry.app && entry.port > 0;
  };
  if (format == record_format && containers.kind == Kind::map &&
      std::ranges::all_of(record.entries, is_whole))
    return record;
  yaml::fail(
      file, *annotation.origin,
      fmt::format(
          "the annotation {} {}", record_annotation,
          format > record_format
              ? "is from a later release; use that release"
              : "is damaged; restore it, or take it and the sidecar out and put the probes back by hand"));
}

void undo_changes_to_pod(Workload& workload, const Record& record) {
  Value& spec = *workload.pod.find("spec");
  if (const Value* was = record.sharing.find("was")) {
    spec.set(sharing, *was);
  } else if (record.sharing) {
    spec.erase(sharing);
  }
  if (record.pull_secrets && spec[pull_secrets]) {
    std::erase_if(spec.find(pull_secrets)->children, [&](const Value& secret) {
      return std::ranges::count(record.pull_secrets.items(), secret) > 0;
    });
    restore_if_empty(spec, record.empty, pull_secrets);
  }
  if (remove_annotations_volume(workload)) restore_if_empty(spec, record.empty, "volumes");
  restore_if_empty(spec, record.empty, "initContainers");
}

}  // namespace

const Entry* Record::find(std::string_view app) const {
  const auto found = std::ranges::find(entries, app, &Entry::app);
  return found == entries.end() ? nullptr : &*found;
}

bool Record::has_sidecar(const Value& container) const {
  return std::ranges::count(entries, container["name"].text, &Entry::sidecar) > 0;
}

bool Record::has_port(int64_t port) const { return std::ranges::count(entries, port, &Entry::port) > 0; }

Record read_record(const yaml::File& file, const Workload& workload) {
  const Value &pod = workload.pod, &spec = workload.spec();
  const Value& annotation = pod["metadata"]["annotations"][record_annotation];
  Record record = annotation ? parse_record(file, annotation) : Record();
  if (auto entry = annotation ? std::nullopt : component_entry(workload))
    record.entries.push_back(std::move(*entry));
  for (const Value* holder : {pod.find("metadata"), pod["metadata"].find("annotations"),
                              spec.find("initContainers"), spec.find(pull_secrets), spec.find("volumes")}) {
    if (holder && holder->children.empty()) record.empty.set(holder->key, *holder);
  }
  return record;
}

void write_record(Workload& workload, const Record& record) {
  if (record.entries.empty()) undo_changes_to_pod(workload, record);
  Value& metadata = workload.pod.open("metadata", Kind::map, "spec");
  Value& annotations = metadata.open("annotations", Kind::map);
  if (record.entries.empty()) {
    annotations.erase(record_annotation);
    restore_if_empty(metadata, record.empty, "annotations");
    restore_if_empty(workload.pod, record.empty, "metadata");
    return;
  }
  Value json;
  json.set("format", Value::number(record_format));
  for (const Entry& entry : record.entries)
    json.open("containers", Kind::map).set(entry.app, write_entry(entry));
  put(json, "empty", record.empty);
  put(json, sharing, record.sharing);
  put(json, pull_secrets, record.pull_secrets);
  for (const Value& later : record.later_keys.children) json.set(later.key, later);
  const std::string text = write_flow(json, {.json = true});
  if (text.size() > largest_record)
    throw Obstacle{workload.spec().line, "the probes are too large to keep in an annotation"};
  annotations.set(record_annotation, Value::string(text));
}

size_t add_pull_secret(Workload& workload, Record& record, const std::string& name) {
  Value secret;
  secret.set("name", Value::string(name));
  auto& secrets = workload.pod.find("spec")->open(pull_secrets, Kind::sequence).children;
  if (std::ranges::count(secrets, secret) > 0) return 0;
  record.pull_secrets.kind = Kind::sequence;
  record.pull_secrets.children.push_back(secret);
  secrets.push_back(secret);
  return secrets.size();
}

void share_process_namespace(Workload& workload, Record& record) {
  Value& spec = *workload.pod.find("spec");
  if (spec["hostPID"].is_true())
    throw Obstacle{spec["hostPID"].line, "--process cannot be combined with hostPID"};
  if (spec[sharing].is_true()) return;
  record.sharing.kind = Kind::map;
  if (const Value* was = spec.find(sharing)) record.sharing.set("was", *was);
  spec.set(sharing, Value::parse("true"), spec.find("initContainers") ? "initContainers" : "containers");
}

}  // namespace stillalive::manifest
