#pragma once

// The pod's annotations that steer its sidecar. No other annotation is kept, or named in a message.

#include <optional>

#include "base/time.hpp"
#include "settings/given.hpp"

namespace stillalive {

constexpr std::string_view annotation_prefix = "stillalive/";
// A pod's annotations hold up to 256 KiB, and quoting can make four bytes of one.
constexpr size_t largest_annotations = 1 << 20;

struct Annotations {
  GivenSettings settings;  // of no use if there are problems
  std::optional<Duration> hold;
  std::string hold_text;
  bool has_bad_hold = false;
  std::string mode;                   // bypass, enforce or nothing
  std::vector<std::string> problems;  // each begins with the annotation's name
};

// Reads what a downwardAPI volume holds for metadata.annotations: lines of key="value", quoted as by Go.
Annotations read_annotations(std::string_view text);

// The text for read_annotations, with a byte more than it takes if the file is too large. Empty if there is
// no such file.
std::string read_annotations_file(const std::string& path);

}  // namespace stillalive
