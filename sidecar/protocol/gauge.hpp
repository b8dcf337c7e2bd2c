#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace stillalive {

// Sums one metric's series from a Prometheus page, a piece at a time, keeping none of the page.
class GaugeReader {
 public:
  explicit GaugeReader(std::string metric) : metric_(std::move(metric)) {}

  void feed(std::string_view bytes);
  // Nothing if the metric is absent, or one of its lines is unreadable.
  std::optional<double> finish();

 private:
  void end_line();

  std::string metric_, line_;
  std::optional<double> sum_;
  bool unreadable_ = false;
};

}  // namespace stillalive
