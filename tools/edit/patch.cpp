#include "edit/patch.hpp"

#include <utility>

namespace stillalive::manifest {
namespace {

using yaml::Node;
using yaml::Style;

// One entry or item of a collection as it is written, and what is to become of it.
struct Child {
  const Node* key;  // null for an item
  const Node* node;
  size_t begin;  // the offset of its key or its dash; in a flow sequence, of the item itself
  bool stays = false;
  const Value* intended = nullptr;      // null if it is removed, or a later key overrides it
  std::vector<const Value*> followers;  // new children to write after it
};

struct Collection {
  bool flow;
  bool keyed;                         // a map, not a sequence
  std::vector<const Value*> leaders;  // new children to write first
  std::vector<Child> children;
};

}  // namespace

class Patcher {
 public:
  Patcher(std::string_view text, Layout layout) : text_(text), layout_(std::move(layout)) {}

  Edits run(const Node& root, const Value& intended) {
    patch_collection(root, intended, false);
    return std::exchange(edits_, {});
  }

  Edits run_item(const Node& list, const Node& item, std::span<const Value> intended) {
    intact_before_ = list.begin;
    Collection collection{.flow = list.style == Style::flow, .keyed = false};
    const Node& first = list.items.empty() ? item : *list.items.front();
    collection.children.push_back({nullptr, &first, collection.flow ? first.begin : first_dash(list)});
    Child child{nullptr, &item, collection.children.front().begin, true, &intended.front()};
    if (!list.items.empty()) child.begin = collection.flow ? item.begin : skip_blank(list.items.back()->end);
    for (const Value& value : intended.subspan(1)) child.followers.push_back(&value);
    patch_child(collection, child);
    splice(collection, &child, {}, nullptr);
    return std::exchange(edits_, {});
  }

 private:
  // Whether edits inside a node, or none, can give it the intended value. If not, it is replaced whole.
  bool can_stay(const Node& node, const Value& intended) const {
    if (node.alias_of) {
      if (node.alias_of->begin < intact_before_) return Value(node) == intended;
      const auto anchor = anchors_.find(node.alias_of->begin);
      return anchor != anchors_.end() && anchor->second == intended.fingerprint();
    }
    if (node.items.empty() && node.entries.empty()) return Value(node) == intended;
    return node.kind == intended.kind && !intended.children.empty();
  }

  void patch_inside(const Node& node, const Value& intended, bool in_flow) {
    if (!node.alias_of && !intended.children.empty()) {
      const std::string outer = layout_.dash_indent;
      layout_.follow_lists(node);
      patch_collection(node, intended, in_flow);
      layout_.dash_indent = outer;
    }
    if (node.anchored) anchors_[node.begin] = intended.fingerprint();
  }

  // False if the node holds an alias of a changed anchor, and so needs an edit to keep its value. Otherwise
  // this records the node's own anchors in anchors_.
  bool is_intact(const Node& node) {
    const Value meaning(node);
    if (!can_stay(node, meaning)) return false;
    const size_t count = edits_.size();
    patch_inside(node, meaning, false);
    if (edits_.size() == count) return true;
    edits_.erase(edits_.begin() + static_cast<ptrdiff_t>(count), edits_.end());
    anchors_.erase(anchors_.lower_bound(node.begin), anchors_.end());
    return false;
  }

  void match_entries(const Node& node, const Value& intended, Collection& collection) {
    const auto wanted = intended.by_key();
    auto& children = collection.children;
    bool merges_stay = true;
    std::map<std::string_view, const Node*> merged;
    for (const auto& entry : node.entries) {
      const bool is_wanted = wanted.contains(entry.key->text);
      if (entry.merged) merged[entry.key->text] = entry.value;
      if (entry.merged) merges_stay &= is_wanted;
      if (!entry.merged) children.push_back({entry.key, entry.value, entry.key->begin, is_wanted});
    }
    for (const auto& merge : node.merges) merges_stay = merges_stay && is_intact(*merge.value);
    for (const auto& merge : node.merges)
      children.push_back({merge.key, merge.value, merge.key->begin, merges_stay});
    std::ranges::sort(children, {}, &Child::begin);

    std::map<std::string_view, Child*> written;
    for (Child& child : children) written[child.key->text] = &child;
    // A key that overrides a merged one must come after the `<<`, since kubectl takes the later of the two.
    const bool add_last = merges_stay && !node.merges.empty();
    auto* place = add_last ? &children.back().followers : &collection.leaders;
    for (const Value& value : intended.children) {
      if (const auto found = written.find(value.key); found != written.end()) {
        found->second->intended = &value;
        if (!add_last) place = &found->second->followers;
      } else if (!merges_stay || !merged.contains(value.key) || Value(*merged[value.key]) != value) {
        place->push_back(&value);
      }
    }
  }

  void match_items(const Node& node, const Value& intended, Collection& collection) const {
    std::map<const Node*, size_t> written;
    size_t offset = collection.flow ? node.begin : first_dash(node);
    for (const Node* item : node.items) {
      written[item] = collection.children.size();
      collection.children.push_back({nullptr, item, collection.flow ? item->begin : skip_blank(offset)});
      offset = item->end;
    }
    auto* place = &collection.leaders;
    for (const Value& value : intended.children) {
      const auto found = written.find(value.origin);
      if (found == written.end()) {
        place->push_back(&value);
        continue;
      }
      Child& child = collection.children[found->second];
      child.stays = true;
      child.intended = &value;
      place = &child.followers;
    }
  }

  void patch_collection(const Node& node, const Value& intended, bool in_flow) {
    Collection collection{.flow = in_flow || node.style == Style::flow, .keyed = node.kind == Kind::map};
    if (collection.keyed) {
      match_entries(node, intended, collection);
    } else {
      match_items(node, intended, collection);
    }
    // Each gap between two children that stay is spliced: its old children are removed, and new ones added.
    const Child* left = nullptr;
    for (std::span<const Child> rest = collection.children;;) {
      const auto gone =
          rest.first(static_cast<size_t>(std::ranges::find_if(rest, &Child::stays) - rest.begin()));
      const Child* right = gone.size() < rest.size() ? &rest[gone.size()] : nullptr;
      splice(collection, left, gone, right);
      if (!right) return;
      patch_child(collection, *right);
      left = right;
      rest = rest.subspan(gone.size() + 1);
    }
  }

  void patch_child(const Collection& collection, const Child& child) {
    if (child.key && child.key->anchored) is_intact(*child.key);
    if (child.intended && can_stay(*child.node, *child.intended)) {
      patch_inside(*child.node, *child.intended, collection.flow);
    } else if (child.intended) {
      replace(collection, child);
    }
  }

  void splice(const Collection& collection, const Child* left, std::span<const Child> gone,
              const Child* right) {
    const auto& added = left ? left->followers : collection.leaders;
    if (gone.empty() && added.empty()) return;
    collection.flow ? splice_flow(collection, left, gone, added, right)
                    : splice_block(collection, left, gone, added);
  }

  void replace(const Collection& collection, const Child& child) {
    const Node& node = *child.node;
    const Layout layout = quoted_like(node);
    if (collection.flow) {
      const auto indent = indent_before(text_, child.begin);
      const std::string spaces(indent.value_or(""));
      edits_.emplace_back(node.begin, node.end,
                          comments({&child, 1}, node.begin, node.end, spaces, true) +
                              (node.begin == node.end ? " " : "") +
                              write_flow_child(*child.intended, false, layout, indent ? &spaces : nullptr));
      return;
    }
    const std::string indent = column_of(child);
    const size_t begin = (child.key ? skip_blank(child.key->end) : child.begin) + 1;
    const size_t line_end = last_break(text_, node.end);
    const size_t end = std::min<size_t>(node.end, line_end);
    const std::string text = write_block_value(*child.intended, collection.keyed, layout, indent);
    // A comment at the end of the line stays on that line.
    const size_t first_break = next_break(text, 0);
    const bool keeps_gap = first_break > 0 && end > node.begin && next_break(text_, begin) > node.begin;
    edits_.emplace_back(keeps_gap ? node.begin : begin, end, text.substr(keeps_gap, first_break - keeps_gap));
    edits_.emplace_back(line_end, line_end,
                        comments({&child, 1}, begin, end, indent, false) + text.substr(first_break));
  }

  void splice_block(const Collection& collection, const Child* left, std::span<const Child> gone,
                    const std::vector<const Value*>& added) {
    const Child& first = collection.children.front();
    const std::string indent = column_of(first);
    const Layout layout = quoted_like(collection);
    const bool after_a_line = left || begins_later_line(first);
    const std::string line_break = layout.newline + indent;
    std::string text;
    for (const Value* value : added) {
      const std::string child = write_block_child(*value, collection.keyed, layout, indent);
      text += after_a_line ? line_break + child : child + line_break;
    }
    const size_t at = left           ? last_break(text_, left->node->end)
                      : after_a_line ? above_comments(first.begin)
                                     : first.begin;
    if (!text.empty()) edits_.emplace_back(at, at, text);
    for (const Child& child : gone) {
      const size_t end = last_break(text_, child.node->end);
      edits_.emplace_back(begins_later_line(child) ? previous_break(text_, child.begin) : child.begin, end,
                          comments({&child, 1}, child.begin, end, indent, false));
    }
  }

  void splice_flow(const Collection& collection, const Child* left, std::span<const Child> gone,
                   const std::vector<const Value*>& added, const Child* right) {
    const Child& first = collection.children.front();
    const auto own_line = indent_before(text_, first.begin);
    const std::string indent(own_line.value_or(""));
    const std::string comma = own_line ? "," + layout_.newline + indent : ", ";
    const size_t begin = left ? left->node->end : first.begin;
    const size_t end = !left && right ? right->begin : gone.empty() ? begin : gone.back().node->end;
    std::string text = comments(gone, begin, end, indent, true);
    for (const Value* value : added) {
      if (left || value != added.front()) text += comma;
      text +=
          write_flow_child(*value, collection.keyed, quoted_like(collection), own_line ? &indent : nullptr);
    }
    edits_.emplace_back(begin, end, !left && right && !added.empty() ? text + comma : text);
  }

  // The comments between `begin` and `end`, each on a new line, so that they survive the removal of that
  // text. `children` are those in the range: a # inside one of their scalars starts no comment.
  std::string comments(std::span<const Child> children, size_t begin, size_t end, const std::string& indent,
                       bool flow) const {
    std::vector<const Node*> scalars;
    for (const Child& child : children) {
      if (child.key) scalars.push_back(child.key);
      collect_scalars(*child.node, scalars);
    }
    std::string found;
    const auto search_until = [&](size_t limit) {
      const auto gap = text_.substr(0, std::min(limit, end));
      while ((begin = gap.find('#', begin)) != gap.npos) {
        const size_t line_end = next_break(text_, begin);
        found.append(layout_.newline + indent).append(text_.substr(begin, line_end - begin));
        begin = line_end;
      }
    };
    for (const Node* scalar : scalars) {
      if (scalar->begin < begin) continue;
      search_until(scalar->begin);
      begin = scalar->end;
    }
    search_until(end);
    // The lines of a flow collection must be indented beyond the block that holds it.
    return flow && !found.empty() ? found + layout_.newline + (indent.empty() ? " " : indent) : found;
  }

  static void collect_scalars(const Node& node, std::vector<const Node*>& scalars) {
    if (node.alias_of || node.kind == Kind::scalar) return scalars.push_back(&node);
    for (const Node* item : node.items) collect_scalars(*item, scalars);
    for (const auto& entry : node.entries) {
      if (entry.merged) continue;
      scalars.push_back(entry.key);
      collect_scalars(*entry.value, scalars);
    }
  }

  Layout quoted_like(const Node& node) const {
    Layout layout = layout_;
    if (node.style == Style::quoted && !node.alias_of && !node.tagged) layout.quote = text_[node.end - 1];
    return layout;
  }

  // New text follows the quoting of a probe's path, or of a list's first item.
  Layout quoted_like(const Collection& collection) const {
    for (const Child& child : collection.children) {
      if (!child.key || child.key->text == "path") return quoted_like(*child.node);
    }
    return layout_;
  }

  std::string column_of(const Child& child) const {
    return std::string(child.begin - line_start(text_, child.begin), ' ');
  }

  bool begins_later_line(const Child& child) const {
    return indent_before(text_, child.begin) && line_start(text_, child.begin) > 0;
  }

  // The end of the last line before `offset` that is not a comment, since comments belong to what follows.
  size_t above_comments(size_t offset) const {
    for (;;) {
      offset = previous_break(text_, offset);
      const size_t start = line_start(text_, offset);
      if (start == 0 || text_[text_.find_first_not_of(" \t", start)] != '#') return offset;
    }
  }

  size_t first_dash(const Node& sequence) const {
    size_t offset = sequence.begin;
    while (text_[offset] == '&' || text_[offset] == '!')
      offset = skip_blank(text_.find_first_of(" \t\r\n", offset));
    return skip_blank(offset);
  }

  size_t skip_blank(size_t offset) const {
    while ((offset = text_.find_first_not_of(" \t\r\n", offset)) != text_.npos && text_[offset] == '#') {
      offset = next_break(text_, offset);
    }
    return std::min(offset, text_.size() - 1);
  }

  std::string_view text_;
  Layout layout_;
  Edits edits_;
  std::map<size_t, uint64_t> anchors_;  // for each anchor that stays: offset, fingerprint of its new value
  size_t intact_before_ = 0;            // where a List's items begin; no anchor before it changes
};

Edits patch(std::string_view text, const yaml::Node& root, const Value& intended, const Layout& layout) {
  return Patcher(text, layout).run(root, intended);
}

ListPatcher::ListPatcher(std::string_view text, const Layout& layout)
    : patcher_(std::make_unique<Patcher>(text, layout)) {}

ListPatcher::~ListPatcher() = default;

Edits ListPatcher::patch_item(const yaml::Node& list, const yaml::Node& item,
                              std::span<const Value> intended) {
  return patcher_->run_item(list, item, intended);
}

Edits ListPatcher::patch_root(const yaml::Node& root, const Value& intended) {
  return patcher_->run(root, intended);
}

}  // namespace stillalive::manifest
