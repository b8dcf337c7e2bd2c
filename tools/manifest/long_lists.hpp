#pragma once

#include <functional>

#include "edit/writer.hpp"

namespace stillalive::manifest {

// A List of more bytes than this is read item by item. Held whole, it would take some 50 times its size.
constexpr size_t long_list = 256 << 10;

// JSON has no `---`, so a lone object that gains a Service goes into a List that begins like this.
constexpr std::string_view list_opening = R"({"apiVersion": "v1", "kind": "List", "items": [ )";

// The Lists to read item by item, by the offset of their `items`. This takes a separate pass over the file,
// because kubectl writes `kind` after `items`. Throws InputError.
std::map<uint32_t, Layout> find_long_lists(const yaml::File& file, size_t longer_than = long_list);

// Calls `use` with each document of a file, and each item of a List. A document that is not a workload, a
// List or a Service is skipped unless `wanted` returns true for it. Throws InputError.
void for_each_object(const yaml::File& file, const std::function<void(Value&)>& use,
                     bool (*wanted)(const yaml::Node&) = nullptr);

}  // namespace stillalive::manifest
