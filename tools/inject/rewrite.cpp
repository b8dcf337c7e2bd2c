#include "inject/rewrite.hpp"

#include <utility>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "edit/patch.hpp"
#include "inject/peers.hpp"
#include "inject/record.hpp"

namespace stillalive::manifest {
namespace {

// The long List whose items are being read.
struct OpenList {
  OpenList(std::string_view text, const Layout& layout) : patcher(text, layout) {}

  ListPatcher patcher;
  std::vector<uint64_t> intended;  // the fingerprint of each item
  std::optional<Obstacle> obstacle;
};

uint64_t fingerprint_without_items(Value list) {
  if (Value* items = list.find("items")) items->children.clear();
  return list.fingerprint();
}

bool lie_in_order(std::span<const Edit> edits, size_t begin, size_t end) {
  return std::ranges::all_of(edits, [&](const Edit& edit) {
    return std::exchange(begin, edit.end) <= edit.begin && edit.begin <= edit.end && edit.end <= end;
  });
}

class Rewriter {
 public:
  Rewriter(const yaml::File& file, const InjectOptions& options, size_t longest_whole_list)
      : file_(file),
        text_(file.text),
        options_(options),
        long_lists_(find_long_lists(file, longest_whole_list)) {}

  Rewrite run() && {
    const auto use_root = [&](const yaml::Node& root) {
      try {
        if (is_of_interest(file_, root)) list_ ? finish_list(root, *list_) : rewrite_document(root);
      } catch (const Obstacle& obstacle) {
        take_back_edits();
        result_.notes.resize(earlier_notes_);
        result_.notes.push_back({obstacle.line, "document left unchanged: " + obstacle.reason});
      }
      list_.reset();
      earlier_edits_ = result_.edits.size();
      earlier_notes_ = result_.notes.size();
    };
    const auto use_item = [&](const yaml::Node& list, const yaml::Node& item) {
      const auto found = long_lists_.find(list.begin);
      if (found == long_lists_.end()) return false;
      if (!list_) list_ = std::make_unique<OpenList>(text_, found->second);
      return rewrite_item(list, item, *list_);
    };
    yaml::read(file_, manifest_bounds, use_root, long_lists_.empty() ? yaml::UseItem() : use_item);
    return std::move(result_);
  }

 private:
  // The objects that replace `object`: itself, changed, and any new Services. Empty if it is to be removed.
  std::vector<Value> transform(Value object) {
    std::vector<Value> objects;
    if (Value* items = list_items(object)) {
      for (Value& item : std::exchange(items->children, {})) {
        for (Value& each : transform(std::move(item))) items->children.push_back(std::move(each));
      }
    } else if (auto workload = as_workload(file_, object)) {
      for (const auto* list : {"initContainers", "containers"}) {
        for (const Value& container : workload->spec()[list].items())
          result_.containers.insert(container["name"].text);
      }
      Injection injection = inject(file_, *workload, options_);
      result_.notes.insert(result_.notes.end(), injection.notes.begin(), injection.notes.end());
      objects = std::move(injection.services);
      // The Service of a sidecar that had to stay must stay too.
      if (options_.remove && workload->pod["metadata"]["annotations"][record_annotation]) {
        const Record record = read_record(file_, *workload);
        for (const Entry& entry : record.entries) in_use_.insert(entry.peers);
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

  // Equal texts share one string, to save memory.
  void add(const Edits& edits) {
    if (recent_texts_.size() > 1000) recent_texts_.clear();
    for (Edit edit : edits) {
      edit.text = recent_texts_.emplace(*edit.text, edit.text).first->second;
      result_.edits.push_back(std::move(edit));
    }
  }

  // Removes and returns the edits of the current document.
  Edits take_back_edits() {
    const auto first = result_.edits.begin() + static_cast<ptrdiff_t>(earlier_edits_);
    Edits taken(std::make_move_iterator(first), std::make_move_iterator(result_.edits.end()));
    result_.edits.erase(first, result_.edits.end());
    return taken;
  }

  void rewrite_document(const yaml::Node& root) {
    std::vector<Value> objects = transform(Value(root));
    if (objects.empty()) return remove_document(root);
    const Edits edits = edit_document(root, objects);
    if (!edits.empty() && !reads_back(root, edits, objects)) fail_read_back(root);
    add(edits);
  }

  // Returns false for an item to be removed. finish_list does that, because it needs the items around it.
  bool rewrite_item(const yaml::Node& items, const yaml::Node& item, OpenList& list) {
    const std::vector<Value> objects = transform(Value(item));
    if (objects.empty()) return false;
    for (const Value& object : objects) list.intended.push_back(object.fingerprint());
    try {
      if (!list.obstacle) add(list.patcher.patch_item(items, item, objects));
    } catch (const Obstacle& obstacle) {
      list.obstacle = obstacle;
    }
    return true;
  }

  void finish_list(const yaml::Node& root, OpenList& list) {
    if (list.obstacle) throw Obstacle(*list.obstacle);
    Value intended(root);
    std::erase_if(intended.find("items")->children, [](const Value& item) { return !item.origin->folded; });
    const Edits inner = take_back_edits();
    // At the same offset, an edit inside an item goes before one between items.
    std::ranges::merge(inner, list.patcher.patch_root(root, intended), std::back_inserter(result_.edits), {},
                       &Edit::begin, &Edit::begin);
    const auto edits = std::span(result_.edits).subspan(earlier_edits_);
    if (!edits.empty() && !list_reads_back(root, edits, fingerprint_without_items(intended), list.intended))
      fail_read_back(root);
  }

  // Also changes `objects` to the documents that the edited text should hold, for reads_back.
  Edits edit_document(const yaml::Node& root, std::vector<Value>& objects) const {
    const Layout layout = Layout::of(text_, root);
    // A List that inject made is unwrapped once its Services are gone.
    if (text_.substr(root.begin).starts_with(list_opening) && root["items"].items.size() > 1 &&
        objects.front()["items"].items().size() == 1) {
      objects = std::vector(objects.front()["items"].items());
      const yaml::Node& item = *objects.front().origin;
      Edits edits = patch(text_, item, objects.front(), Layout::of(text_, item));
      edits.insert(edits.begin(), {root.begin, item.begin, ""});
      edits.emplace_back(item.end, root.end, "");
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
    edits.emplace_back(end, end, as_list ? services + "]}" : services);
    if (as_list) {
      edits.insert(edits.begin(), {root.begin, root.begin, std::string(list_opening)});
      Value list = Value::parse(std::string(list_opening) + "]}");
      list.find("items")->children = std::move(objects);
      objects = {std::move(list)};
    }
    return edits;
  }

  // The `---` above it goes too, unless a comment lies between them.
  void remove_document(const yaml::Node& root) {
    size_t begin = root.begin;
    const size_t above = previous_break(text_, begin);
    if (above != text_.npos && indent_before(text_, begin)) {
      const size_t start = line_start(text_, above);
      begin = text_.substr(start, above - start) != "---" ? above
              : start == 0                                ? 0
                                                          : previous_break(text_, above);
    }
    result_.edits.emplace_back(begin, last_break(text_, root.end), "");
  }

  // The whole lines of a document.
  std::pair<size_t, size_t> lines_of(const yaml::Node& root) const {
    return {line_start(text_, root.begin), std::min(last_break(text_, root.end) + 1, text_.size())};
  }

  bool reads_back(const yaml::Node& root, const Edits& edits, const std::vector<Value>& intended) const try {
    const auto [begin, end] = lines_of(root);
    if (!lie_in_order(edits, begin, end)) return false;
    std::vector<Value> written;
    yaml::read({.text = edited(text_, edits, begin, end)}, manifest_bounds,
               [&](const yaml::Node& each) { written.emplace_back(each); });
    return written == intended;
  } catch (const InputError&) {
    return false;
  }

  bool list_reads_back(const yaml::Node& root, std::span<const Edit> edits, uint64_t intended_root,
                       const std::vector<uint64_t>& intended_items) const try {
    const auto [begin, end] =
        root.style == yaml::Style::flow ? std::pair<size_t, size_t>(root.begin, root.end) : lines_of(root);
    if (!lie_in_order(edits, begin, end)) return false;
    std::vector<uint64_t> roots, items;
    const auto use_root = [&](const yaml::Node& each) {
      roots.push_back(fingerprint_without_items(Value(each)));
    };
    const auto use_item = [&](const yaml::Node& list, const yaml::Node& item) {
      if (list.items.empty()) items.clear();  // of a repeated key, the last counts
      items.push_back(Value(item).fingerprint());
      return true;
    };
    yaml::read(edited_pieces(text_, edits, begin, end), manifest_bounds, use_root, use_item);
    return roots == std::vector{intended_root} && items == intended_items;
  } catch (const InputError&) {
    return false;
  }

  [[noreturn]] void fail_read_back(const yaml::Node& root) const {
    // Adding text after a block scalar with no final line break would add that break to the scalar's value.
    const bool open_ended =
        root.end == text_.size() && root.style == yaml::Style::block && !text_.ends_with('\n');
    throw ReadBackError(
        fmt::format("{}: inject's own error: once edited, this document would not read back as "
                    "intended, so nothing was written; {}",
                    yaml::place(file_, root),
                    open_ended ? "end the file with a line break" : "write it in plainer YAML"));
  }

  const yaml::File& file_;
  std::string_view text_;
  const InjectOptions& options_;
  const std::map<uint32_t, Layout> long_lists_;
  std::unique_ptr<OpenList> list_;
  Rewrite result_;
  std::map<std::string_view, std::shared_ptr<const std::string>> recent_texts_;
  size_t earlier_edits_ = 0, earlier_notes_ = 0;  // those of the documents before this one
  std::set<std::string> in_use_;                  // the peers Services of sidecars that stay
};

}  // namespace

Rewrite rewrite(const yaml::File& file, const InjectOptions& options, size_t longest_whole_list) {
  return Rewriter(file, options, longest_whole_list).run();
}

}  // namespace stillalive::manifest
