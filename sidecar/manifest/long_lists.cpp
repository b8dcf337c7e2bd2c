#include "manifest/long_lists.hpp"

#include "manifest/workload.hpp"

namespace stillalive::manifest {

std::map<uint32_t, Layout> find_long_lists(const yaml::Source& source, size_t longer_than) {
  std::map<uint32_t, Layout> lists;
  if (source.text.size() <= longer_than || source.text.find("items") == std::string::npos) return lists;
  size_t count = 0;
  // The first item shows the layout.
  const auto use_item = [&](const yaml::Node& list, const yaml::Node&) {
    count = list.items.empty() ? 1 : count + 1;
    return count > 1;
  };
  const auto use_root = [&](const yaml::Node& root) {
    const yaml::Node& items = root["items"];
    // --remove takes inject's own List apart, for which it needs all of it.
    const bool ours = count <= 1 + most_containers &&
                      std::string_view(source.text).substr(root.begin).starts_with(list_opening);
    if (root["kind"].text.ends_with("List") && !ours && items.end - items.begin > longer_than)
      lists[items.begin] = Layout::of(source.text, root);
  };
  yaml::read(source, manifest_bounds, use_root, use_item);
  return lists;
}

}  // namespace stillalive::manifest
