#include "yaml/node.hpp"

namespace stillalive::yaml {

const Entry* Node::find(std::string_view key) const {
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
    if (entry->key->text == key) return &*entry;
  }
  return nullptr;
}

const Node& Node::operator[](std::string_view key) const {
  static const Node missing;
  const auto* entry = find(key);
  return entry ? *entry->value : missing;
}

}  // namespace stillalive::yaml
