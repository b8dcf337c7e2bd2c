#include "manifest/long_lists.hpp"

#include "manifest/workload.hpp"

namespace stillalive::manifest {

std::map<uint32_t, Layout> find_long_lists(const yaml::File& file, size_t longer_than) {
  std::map<uint32_t, Layout> lists;
  if (file.text.size() <= longer_than || file.text.find("items") == std::string::npos) return lists;
  size_t count = 0;
  // Keep only the first item in the tree, for Layout::of.
  const auto use_item = [&](const yaml::Node& list, const yaml::Node&) {
    count = list.items.empty() ? 1 : count + 1;
    return count > 1;
  };
  const auto use_root = [&](const yaml::Node& root) {
    const yaml::Node& items = root["items"];
    // --remove unwraps a List that inject made, so that one is read whole.
    const bool ours = count <= 1 + most_containers &&
                      std::string_view(file.text).substr(root.begin).starts_with(list_opening);
    if (root["kind"].text.ends_with("List") && !ours && items.end - items.begin > longer_than)
      lists[items.begin] = Layout::of(file.text, root);
  };
  yaml::read(file, manifest_bounds, use_root, use_item);
  return lists;
}

void for_each_object(const yaml::File& file, const std::function<void(Value&)>& use,
                     bool (*wanted)(const yaml::Node&)) {
  const std::function<void(Value)> visit = [&](Value object) {
    Value* items = list_items(object);
    if (items == nullptr) return use(object);
    for (Value& item : items->children) visit(std::move(item));
  };
  const auto long_lists = find_long_lists(file);
  const auto use_root = [&](const yaml::Node& root) {
    if (is_of_interest(file, root) || (wanted != nullptr && wanted(root))) visit(Value(root));
  };
  const auto use_item = [&](const yaml::Node& list, const yaml::Node& item) {
    if (!long_lists.contains(list.begin)) return false;
    visit(Value(item));
    return true;
  };
  yaml::read(file, manifest_bounds, use_root, long_lists.empty() ? yaml::UseItem() : use_item);
}

}  // namespace stillalive::manifest
