#pragma once

#include "yaml/value.hpp"

namespace stillalive::manifest {

using yaml::Kind;
using yaml::Obstacle;
using yaml::Value;

constexpr size_t largest_manifest = 64 << 20;
// The limit for lint and --remove, which must accept the output of inject for the largest manifest.
constexpr size_t largest_injected = 8 * largest_manifest;
constexpr yaml::Bounds manifest_bounds = yaml::widest_bounds;

}  // namespace stillalive::manifest
