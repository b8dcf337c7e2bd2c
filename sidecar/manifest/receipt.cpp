#include "manifest/receipt.hpp"

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "manifest/component.hpp"
#include "manifest/writer.hpp"

namespace stillalive::manifest {
namespace {

constexpr int64_t receipt_format = 1;
constexpr size_t largest_receipt = 65536;  // Kubernetes allows 256 KiB for all of a pod's annotations
constexpr std::string_view sharing = "shareProcessNamespace", pull_secrets = "imagePullSecrets";

Value new_receipt(const Workload& workload) {
  Value receipt;
  receipt.set("format", Value::number(receipt_format));
  Value& containers = receipt.open("containers", Kind::map);
  if (const Value entry = component_entry(workload)) containers.set(entry.key, entry);
  const Value& pod = workload.pod;
  for (const Value* holder : {pod.find("metadata"), pod["metadata"].find("annotations"),
                              pod["spec"].find("initContainers"), pod["spec"].find(pull_secrets)}) {
    if (holder && holder->children.empty()) receipt.open("empty", Kind::map).set(holder->key, *holder);
  }
  return receipt;
}

bool is_whole(const Value& receipt) {
  const Value& containers = receipt["containers"];
  return receipt["format"].text == std::to_string(receipt_format) && containers.kind == Kind::map &&
         std::ranges::all_of(containers.children, [](const Value& entry) {
           return !entry["sidecar"].text.empty() && entry["sidecar"].text != entry.key &&
                  parse_number<uint16_t>(entry["port"].text);
         });
}

void drop_if_empty(Value& parent, std::string_view key, const Value& receipt) {
  if (!parent[key] || !parent[key].children.empty()) return;
  if (const Value* original = receipt["empty"].find(key)) {
    parent.set(key, *original);
  } else {
    parent.erase(key);
  }
}

}  // namespace

Value read_receipt(const yaml::Source& source, const Workload& workload) {
  const Value& annotation = workload.pod["metadata"]["annotations"][receipt_annotation];
  if (!annotation) return new_receipt(workload);
  Value receipt;
  try {
    if (annotation.text.size() <= largest_receipt)
      receipt = Value::parse(annotation.text, {.depth = 20, .nodes = largest_receipt, .expansion = 0});
  } catch (const InputError&) {
    receipt = {};  // reported below, with the annotation's line in the file
  }
  if (is_whole(receipt)) return receipt;
  const bool later = parse_number<int64_t>(receipt["format"].text) > receipt_format;
  yaml::fail(
      source, *annotation.origin,
      fmt::format(
          "the annotation {} {}", receipt_annotation,
          later ? "is from a later release; use that release"
                : "is damaged; restore it, or take it and the sidecar out and put the probes back by hand"));
}

void write_receipt(Workload& workload, const Value& receipt) {
  Value& metadata = workload.pod.open("metadata", Kind::map, "spec");
  Value& annotations = metadata.open("annotations", Kind::map);
  Value& spec = *workload.pod.find("spec");
  if (!receipt["containers"].children.empty()) {
    const std::string text = write_flow(receipt, {.json = true});
    if (text.size() > largest_receipt)
      throw Obstacle{spec.line, "the probes are too large to keep in an annotation"};
    annotations.set(receipt_annotation, Value::string(text));
    return;
  }
  if (const Value* was = receipt[sharing].find("was")) {
    spec.set(sharing, *was);
  } else if (receipt[sharing]) {
    spec.erase(sharing);
  }
  if (receipt[pull_secrets] && spec[pull_secrets]) {
    std::erase_if(spec.find(pull_secrets)->children, [&](const Value& secret) {
      return std::ranges::count(receipt[pull_secrets].items(), secret) > 0;
    });
    drop_if_empty(spec, pull_secrets, receipt);
  }
  drop_if_empty(spec, "initContainers", receipt);
  annotations.erase(receipt_annotation);
  drop_if_empty(metadata, "annotations", receipt);
  drop_if_empty(workload.pod, "metadata", receipt);
}

size_t add_pull_secret(Workload& workload, Value& receipt, const std::string& name) {
  Value secret;
  secret.set("name", Value::string(name));
  auto& secrets = workload.pod.find("spec")->open(pull_secrets, Kind::sequence).children;
  if (std::ranges::count(secrets, secret) > 0) return 0;
  receipt.open(pull_secrets, Kind::sequence).children.push_back(secret);
  secrets.push_back(secret);
  return secrets.size();
}

void share_process_namespace(Workload& workload, Value& receipt) {
  Value& spec = *workload.pod.find("spec");
  if (spec["hostPID"].is_true())
    throw Obstacle{spec["hostPID"].line, "--process cannot be combined with hostPID"};
  if (spec[sharing].is_true()) return;
  Value& note = receipt.open(sharing, Kind::map);
  if (const Value* was = spec.find(sharing)) note.set("was", *was);
  spec.set(sharing, Value::parse("true"), spec.find("initContainers") ? "initContainers" : "containers");
}

}  // namespace stillalive::manifest
