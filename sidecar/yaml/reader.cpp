#include "yaml/reader.hpp"

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/format.hpp"
#include "yaml/events.hpp"

namespace stillalive::yaml {
namespace {

std::string as_text(const yaml_char_t* text) { return text ? reinterpret_cast<const char*>(text) : ""; }

// A node, and how large it would be with its aliases expanded.
struct Tree {
  const Node* node = nullptr;
  size_t count = 1;   // limited by Bounds::nodes
  size_t weight = 1;  // limited by Bounds::expansion
  size_t height = 1;  // limited by Bounds::depth
};

// Owns nodes. Each item of a long List has an arena of its own, so that it can be freed once it is used.
using Arena = std::shared_ptr<std::deque<Node>>;

struct Anchor {
  Tree tree;
  Arena arena;
};

class Reader {
 public:
  Reader(const File& file, Pieces pieces, const Bounds& bounds, const UseItem& use_item)
      : file_(file), unscanned_(pieces), events_(file, pieces), bounds_(bounds), use_item_(use_item) {}

  void read(const UseRoot& use) {
    events_.advance();
    while (next_is_not(YAML_STREAM_END_EVENT)) {
      events_.advance();
      const Node& root = *read_node(1).node;
      events_.advance();
      use(root);
      nodes_->clear();
      lasting_.clear();
      anchors_.clear();
      count_ = 0;
    }
  }

 private:
  bool next_is_not(yaml_event_type_t type) {
    events_.advance();
    return events_.current().type != type;
  }

  Tree read_node(size_t depth, bool by_item = false) {
    const auto& event = events_.current();
    Node& node = nodes_->emplace_back();
    node.line = static_cast<uint32_t>(event.start_mark.line + 1);
    node.column = static_cast<uint32_t>(event.start_mark.column + 1);
    node.begin = events_.offset(event.start_mark);
    node.end = events_.offset(event.end_mark);
    check_depth(node, depth);
    if (++count_ > bounds_.nodes) {
      fail(file_, node, fmt::format("more than {} values in one document; split it", bounds_.nodes));
    }
    if (event.type == YAML_ALIAS_EVENT) return read_alias(node, depth);

    Tree tree{&node};
    std::string anchor;
    const auto take_properties = [&](const auto& data) {
      anchor = as_text(data.anchor);
      node.anchored = data.anchor != nullptr;
      node.tagged = data.tag != nullptr;
    };
    if (event.type == YAML_SCALAR_EVENT) {
      take_properties(event.data.scalar);
      read_scalar(node);
      tree.weight += node.text.size();
    } else if (event.type == YAML_SEQUENCE_START_EVENT) {
      take_properties(event.data.sequence_start);
      node.kind = Kind::sequence;
      node.style = event.data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE ? Style::flow : Style::block;
      while (next_is_not(YAML_SEQUENCE_END_EVENT)) {
        if (by_item && !node.anchored) {
          read_item(node, tree, depth);
        } else {
          node.items.push_back(read_child(node, tree, depth));
        }
      }
    } else {
      take_properties(event.data.mapping_start);
      node.kind = Kind::map;
      node.style = event.data.mapping_start.style == YAML_FLOW_MAPPING_STYLE ? Style::flow : Style::block;
      read_entries(node, tree, depth);
    }
    if (node.style == Style::flow) node.end = events_.offset(event.end_mark);
    if (node.anchored) {
      anchors_[anchor] = {tree, nodes_};
      new_anchors_.push_back(anchor);
    }
    return tree;
  }

  void read_item(Node& list, Tree& tree, size_t depth) {
    const Arena document = std::exchange(nodes_, std::make_shared<std::deque<Node>>());
    const size_t count = count_;
    new_anchors_.clear();
    const Node& item = *read_child(list, tree, depth);
    const Arena own = std::exchange(nodes_, document);
    if (!use_item_(list, item)) {
      lasting_.insert(own);
      return list.items.push_back(&item);
    }
    if (list.items.empty() || !list.items.back()->folded) {
      run_ = &nodes_->emplace_back(Node{.kind = Kind::scalar, .folded = true, .begin = item.begin});
      list.items.push_back(run_);
    }
    run_->end = item.end;
    for (const auto& name : new_anchors_) {
      if (!may_be_aliased(name)) anchors_.erase(name);
    }
    if (own.use_count() == 1) count_ = count;  // no anchor keeps the item, so its nodes are freed
  }

  // Whether an alias of this anchor may still follow, by a count of `*name` in the raw text. A match in a
  // comment or a string is harmless: the anchor only stays in memory longer.
  bool may_be_aliased(const std::string& name) {
    constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";
    for (std::string_view rest : std::exchange(unscanned_, {})) {
      for (size_t star = 0; (star = rest.find('*')) != rest.npos;) {
        rest.remove_prefix(star + 1);
        ++aliases_left_[std::string(rest.substr(0, rest.find_first_not_of(letters)))];
      }
    }
    const auto found = aliases_left_.find(name);
    return found != aliases_left_.end() && found->second > 0;
  }

  const Node* read_child(Node& parent, Tree& tree, size_t depth, bool by_item = false) {
    const Tree child = read_node(depth + 1, by_item);
    tree.count += child.count;
    tree.weight += child.weight;
    tree.height = std::max(tree.height, child.height + 1);
    parent.end = child.node->end;
    return child.node;
  }

  Tree read_alias(Node& node, size_t depth) {
    const auto found = anchors_.find(as_text(events_.current().data.alias.anchor));
    if (found == anchors_.end()) {
      fail(file_, node, "an alias with no anchor before it; quote a value that begins with *");
    }
    const auto& [target, count, weight, height] = found->second.tree;
    --aliases_left_[found->first];
    if (found->second.arena != nodes_) lasting_.insert(found->second.arena);
    check_depth(node, depth + height - 1);
    expansion_ += weight;
    count_ += count - 1;
    if (count_ > bounds_.nodes) {
      fail(file_, node, fmt::format("aliases expand to more than {} values; use fewer", bounds_.nodes));
    }
    if (expansion_ > bounds_.expansion) {
      fail(file_, node, fmt::format("aliases expand to more than {} bytes; use fewer", bounds_.expansion));
    }
    node.alias_of = target;
    node.kind = target->kind;
    node.style = target->style;
    node.tagged = target->tagged;
    node.contested = target->contested;
    node.text = target->text;
    node.items = target->items;
    node.entries = target->entries;
    return {&node, count, weight, height};
  }

  void read_scalar(Node& node) {
    const auto& scalar = events_.current().data.scalar;
    node.text.assign(reinterpret_cast<const char*>(scalar.value), scalar.length);
    node.kind = Kind::scalar;
    if (scalar.style == YAML_LITERAL_SCALAR_STYLE || scalar.style == YAML_FOLDED_SCALAR_STYLE) {
      node.style = Style::block;
    } else if (scalar.style != YAML_PLAIN_SCALAR_STYLE || as_text(scalar.tag) == YAML_STR_TAG) {
      node.style = Style::quoted;
    } else if (const auto& text = node.text;
               text.empty() || text == "~" || text == "null" || text == "Null" || text == "NULL") {
      node.kind = Kind::null;
    }
  }

  void read_entries(Node& node, Tree& tree, size_t depth) {
    while (next_is_not(YAML_MAPPING_END_EVENT)) {
      const Node* key = read_child(node, tree, depth);
      if (key->kind == Kind::map || key->kind == Kind::sequence) {
        events_.reject_template(key->begin, key->begin);
        fail(file_, *key, "a key must be text; quote a value that begins with { or [");
      }
      events_.advance();
      const Node* value = read_child(node, tree, depth, use_item_ && depth == 1 && key->text == "items");
      if (key->text == "<<" && key->style == Style::plain) {
        node.merges.push_back({key, value});
      } else {
        node.entries.push_back({key, value});
      }
    }
    if (!node.merges.empty()) merge(node);
  }

  void merge(Node& node) const {
    std::map<std::string_view, uint32_t> claimed;  // each key, and the offset at which the map got it
    for (const auto& entry : node.entries) claimed[entry.key->text] = entry.key->begin;
    for (const auto& merge : node.merges) {
      const Node* value = merge.value;
      for (const Node* map : value->kind == Kind::sequence ? value->items : std::vector{value}) {
        if (map->kind != Kind::map) fail(file_, *map, "<< merges maps only; give it an alias of a map");
        node.contested |= map->contested;
        for (auto entry = map->entries.rbegin(); entry != map->entries.rend(); ++entry) {
          const auto [claim, added] = claimed.emplace(entry->key->text, value->begin);
          if (added) node.entries.push_back({entry->key, entry->value, true});
          node.contested |= claim->second < value->begin;
        }
      }
    }
  }

  void check_depth(const Node& node, size_t depth) const {
    if (depth > bounds_.depth) {
      fail(file_, node, fmt::format("nested too deeply; keep within {} levels", bounds_.depth));
    }
  }

  const File& file_;
  Pieces unscanned_;  // the whole text, until aliases_left_ is first needed
  Events events_;
  const Bounds& bounds_;
  const UseItem& use_item_;
  Arena nodes_ = std::make_shared<std::deque<Node>>();  // of the present item or document
  std::set<Arena> lasting_;  // of items that are kept, or that hold the anchor of an alias
  Node* run_ = nullptr;      // the latest folded node
  std::map<std::string, Anchor> anchors_;
  std::vector<std::string> new_anchors_;  // of the present item
  std::map<std::string, int64_t> aliases_left_;
  size_t count_ = 0;
  size_t expansion_ = 0;
};

}  // namespace

void read(const File& file, const Bounds& bounds, const UseRoot& use, const UseItem& use_item) {
  const std::string_view whole = file.text;
  Reader(file, {&whole, 1}, bounds, use_item).read(use);
}

void read(Pieces pieces, const Bounds& bounds, const UseRoot& use, const UseItem& use_item) {
  Reader(File{}, pieces, bounds, use_item).read(use);
}

std::string place(const File& file, const Node& node) {
  return fmt::format("{}:{}:{}", file.name, node.line, node.column);
}

void fail(const File& file, const Node& node, std::string_view message) {
  throw InputError(fmt::format("{}: {}", place(file, node), message));
}

}  // namespace stillalive::yaml
