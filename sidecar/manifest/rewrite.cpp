#include "manifest/rewrite.hpp"

#include <utility>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "manifest/lines.hpp"
#include "manifest/patch.hpp"
#include "manifest/peers.hpp"
#include "manifest/record.hpp"

namespace stillalive::manifest {
namespace {

// JSON has no `---`, so a lone object that gains a Service goes into a List.
constexpr std::string_view list_opening = R"({"apiVersion": "v1", "kind": "List", "items": [ )";

class Rewriter {
 public:
  Rewriter(const yaml::Source& source, const InjectOptions& options)
      : source_(source), text_(source.text), options_(options) {}

  Rewrite run() && {
    yaml::read(source_, manifest_limits, [&](const yaml::Node& root) {
      if (is_of_interest(source_, root)) rewrite_document(root);
    });
    return std::move(result_);
  }

 private:
  // What is to stand in place of an object: itself and any new Services, or nothing.
  std::vector<Value> transform(Value object) {
    std::vector<Value> objects;
    if (Value* items = list_items(object)) {
      for (Value& item : std::exchange(items->children, {})) {
        for (Value& each : transform(std::move(item))) items->children.push_back(std::move(each));
      }
    } else if (auto workload = as_workload(source_, object)) {
      for (const auto* list : {"initContainers", "containers"}) {
        for (const Value& container : workload->spec()[list].items())
          result_.containers.insert(container["name"].text);
      }
      Injection injection = inject(source_, *workload, options_);
      result_.notes.insert(result_.notes.end(), injection.notes.begin(), injection.notes.end());
      objects = std::move(injection.services);
      // The Service of a sidecar that had to stay must stay too.
      const std::string& record = workload->pod["metadata"]["annotations"][record_annotation].text;
      if (options_.remove && !record.empty()) {
        for (const Value& entry : Value(read_record(source_, *workload)["containers"]).children)
          in_use_.insert(entry["peers"].text);
      }
    } else if (const std::string app = peers_container(object); options_.remove && !app.empty()) {
      if (options_.selects(app) && !in_use_.contains(object["metadata"]["name"].text)) return {};
    } else if (object["kind"].text == "Rollout" && !options_.remove) {
      result_.notes.push_back(
          {object.line, "Rollout with no pod template; inject the workload that it refers to"});
    }
    objects.insert(objects.begin(), std::move(object));
    return objects;
  }

  void rewrite_document(const yaml::Node& root) {
    const size_t earlier_notes = result_.notes.size();
    std::vector<Value> objects = transform(Value(root));
    if (objects.empty()) return remove_document(root);
    try {
      const Edits edits = edit_document(root, objects);
      if (!edits.empty()) verify(root, edits, objects);
      result_.edits.insert(result_.edits.end(), edits.begin(), edits.end());
    } catch (const Refusal& refusal) {
      result_.notes.resize(earlier_notes);
      result_.notes.push_back({refusal.line, "document left unchanged: " + refusal.reason});
    }
  }

  // Leaves in `objects` the documents that the edits should give.
  Edits edit_document(const yaml::Node& root, std::vector<Value>& objects) const {
    const Layout layout = Layout::of(text_, root);
    if (text_.substr(root.begin).starts_with(list_opening) && root["items"].items.size() > 1 &&
        objects.front()["items"].items().size() == 1) {
      objects = std::vector(objects.front()["items"].items());
      const yaml::Node& item = *objects.front().origin;
      Edits edits = patch(text_, item, objects.front(), Layout::of(text_, item));
      edits.insert(edits.begin(), {root.begin, item.begin, ""});
      edits.push_back({item.end, root.end, ""});
      return edits;
    }
    Edits edits = patch(text_, root, objects.front(), layout);
    if (objects.size() == 1) return edits;

    const bool as_list = root.style == yaml::Style::flow && trim(text_.substr(0, root.begin)).empty();
    std::string services;
    const std::string margin;
    for (const Value& service : std::span(objects).subspan(1)) {
      if (as_list) {
        services += "," + layout.newline + write_flow_child(service, false, layout, &margin);
        continue;
      }
      const Layout block{
          .newline = layout.newline,
          .step = root.style == yaml::Style::flow ? "  " : layout.step,
      };
      services += layout.newline + "---";
      for (const Value& entry : service.children)
        services += layout.newline + write_block_child(entry, true, block, margin);
    }
    const size_t end = as_list ? root.end : last_break(text_, root.end);
    edits.push_back({end, end, as_list ? services + "]}" : services});
    if (as_list) {
      edits.insert(edits.begin(), {root.begin, root.begin, std::string(list_opening)});
      Value list = Value::parse(std::string(list_opening) + "]}");
      list.find("items")->children = std::move(objects);
      objects = {std::move(list)};
    }
    return edits;
  }

  // With the `---` above it, unless a comment lies between them.
  void remove_document(const yaml::Node& root) {
    size_t begin = root.begin;
    const size_t above = previous_break(text_, begin);
    if (above != text_.npos && indent_before(text_, begin)) {
      const size_t start = line_start(text_, above);
      begin = text_.substr(start, above - start) != "---" ? above
              : start == 0                                ? 0
                                                          : previous_break(text_, above);
    }
    result_.edits.push_back({begin, last_break(text_, root.end), ""});
  }

  void verify(const yaml::Node& root, const Edits& edits, const std::vector<Value>& intended) const {
    const size_t begin = line_start(text_, root.begin);
    const size_t end = std::min(last_break(text_, root.end) + 1, text_.size());
    size_t offset = begin, count = 0;
    bool same = true;
    for (const Edit& edit : edits) {
      same &= offset <= edit.begin && edit.begin <= edit.end && edit.end <= end;
      offset = edit.end;
    }
    const auto compare = [&](const yaml::Node& written) {
      same &= count < intended.size() && Value(written) == intended[count];
      ++count;
    };
    try {
      if (same) yaml::read({.text = edited(text_, edits, begin, end)}, manifest_limits, compare);
    } catch (const InputError&) {
      same = false;
    }
    if (!same || count != intended.size()) {
      throw Refusal{root.line,
                    "once edited it would not read back as intended; write it in plainer YAML, or split it"};
    }
  }

  const yaml::Source& source_;
  std::string_view text_;
  const InjectOptions& options_;
  Rewrite result_;
  std::set<std::string> in_use_;  // the peers Services of sidecars that stay
};

}  // namespace

Rewrite rewrite(const yaml::Source& source, const InjectOptions& options) {
  return Rewriter(source, options).run();
}

}  // namespace stillalive::manifest
