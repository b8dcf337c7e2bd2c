#pragma once

#include "lint/lint.hpp"
#include "manifest/probe.hpp"
#include "manifest/sidecar.hpp"
#include "manifest/workload.hpp"

namespace stillalive::manifest {

// Checks how the containers of one pod are tied to its stillalive sidecars.
class WiringCheck {
 public:
  WiringCheck(const Workload& workload, std::vector<Finding>& findings);

  const std::vector<Sidecar>& sidecars() const { return sidecars_; }
  bool is_sidecar(const Value& container) const;
  // The sidecar that a probe asks, if any.
  const Sidecar* asked_by(const Probe& probe) const;

  void check_app(const Value& container, const Probes& probes);
  // Call it last, after check_app for each app.
  void check_sidecars();

 private:
  bool is_meant_for_sidecar(const Value& container, const Probe& probe) const;
  void check_route(const Value& container, const Probe& probe, std::string_view route);
  void check_settings(const Sidecar& sidecar);
  void report(const Value& container, uint32_t line, std::string_view message);

  const Workload& workload_;
  std::vector<Finding>& findings_;
  std::vector<Sidecar> sidecars_;
  std::map<const Sidecar*, const Value*> apps_;  // the container whose probes ask each sidecar
};

// "container web: message"
std::string about(const Value& container, std::string_view message);

}  // namespace stillalive::manifest
