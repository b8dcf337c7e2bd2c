#pragma once

#include "manifest/writer.hpp"

namespace stillalive::manifest {

// A List of more bytes than this is read item by item. Held whole, it would take some 50 times its size.
constexpr size_t long_list = 256 << 10;

// JSON has no `---`, so a lone object that gains a Service goes into a List that begins like this.
constexpr std::string_view list_opening = R"({"apiVersion": "v1", "kind": "List", "items": [ )";

// The Lists to take item by item, by the offset of their `items`. This needs a reading of its own, because
// kubectl writes `kind` after `items`. Throws InputError.
std::map<uint32_t, Layout> find_long_lists(const yaml::Source& source, size_t longer_than = long_list);

}  // namespace stillalive::manifest
