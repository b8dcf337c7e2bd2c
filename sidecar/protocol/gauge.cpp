#include "protocol/gauge.hpp"

#include <cmath>

#include "base/text.hpp"

namespace stillalive {
namespace {

constexpr size_t longest_line = 16384;

// A label's value may hold braces and escaped quotes.
std::string_view skip_labels(std::string_view text) {
  if (!text.starts_with('{')) return text;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') quoted = !quoted;
    if (text[i] == '}' && !quoted) return text.substr(i + 1);
    if (text[i] == '\\') ++i;
  }
  return {};
}

}  // namespace

void GaugeReader::feed(std::string_view bytes) {
  while (!bytes.empty()) {
    const bool ends_line = bytes.find('\n') != bytes.npos;
    line_ += take_until(bytes, '\n').substr(0, longest_line - line_.size());
    if (ends_line) end_line();
  }
}

void GaugeReader::end_line() {
  auto line = trim(line_);
  if (line.starts_with(metric_) && line.find_first_of("{ \t") == metric_.size()) {
    line = trim(skip_labels(trim(line.substr(metric_.size()))));
    const auto value = parse_number<double>(line.substr(0, line.find_first_of(" \t")));
    sum_ = sum_.value_or(0) + value.value_or(0);
    unreadable_ = unreadable_ || !value || !std::isfinite(*sum_) || line_.size() == longest_line;
  }
  line_.clear();
}

std::optional<double> GaugeReader::finish() {
  end_line();
  return unreadable_ ? std::nullopt : sum_;
}

}  // namespace stillalive
