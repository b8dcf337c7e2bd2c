#pragma once

// The pod's stillalive/* annotations. No other is kept or named in a message, since it may hold a secret.

#include <optional>

#include "base/time.hpp"
#include "settings/given.hpp"

namespace stillalive {

constexpr std::string_view annotation_prefix = "stillalive/";
// A pod's annotations hold up to 256 KiB, and quoting can make four bytes of one.
constexpr size_t largest_annotations = 1 << 20;

struct Annotations {
  GivenSettings settings;  // must not be applied if there are problems
  std::optional<Duration> hold;
  std::string hold_text;
  bool has_bad_hold = false;
  std::string mode;                   // "bypass", "enforce" or empty
  std::vector<std::string> problems;  // messages for the user
};

// Reads what a downwardAPI volume holds for metadata.annotations: lines of key="value", quoted as by Go.
Annotations read_annotations(std::string_view text);

// The text for read_annotations; empty if there is no such file. It reads one byte past largest_annotations,
// so that a file that is too large can be recognised.
std::string read_annotations_file(const std::string& path);

}  // namespace stillalive
