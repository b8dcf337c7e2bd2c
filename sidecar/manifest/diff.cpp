#include "manifest/diff.hpp"

#include <algorithm>

#include "base/format.hpp"

namespace stillalive::manifest {
namespace {

constexpr size_t context_lines = 3;

// Whole lines that differ.
using Change = Edit;

size_t start_of_line(std::string_view text, size_t offset) { return text.substr(0, offset).rfind('\n') + 1; }

size_t start_of_next_line(std::string_view text, size_t offset) {
  return std::min(text.find('\n', offset), text.size() - 1) + 1;
}

size_t count_lines(std::string_view text) {
  return static_cast<size_t>(std::ranges::count(text, '\n')) + (text.empty() || text.ends_with('\n') ? 0 : 1);
}

Change without_common_lines(std::string_view text, size_t begin, size_t end, std::string_view after) {
  while (begin < end) {
    const auto line = text.substr(begin, start_of_next_line(text, begin) - begin);
    if (!line.ends_with('\n') || !after.starts_with(line)) break;
    begin += line.size();
    after.remove_prefix(line.size());
  }
  while (begin < end && !after.empty()) {
    const auto line = after.substr(start_of_line(after, after.size() - 1));
    const size_t start = start_of_line(text, end - 1);
    if (line != text.substr(start, end - start)) break;
    end = start;
    after.remove_suffix(line.size());
  }
  return {begin, end, std::string(after)};
}

std::vector<Change> changed_lines(std::string_view text, std::span<const Edit> edits) {
  std::vector<Change> changes;
  while (!edits.empty()) {
    const size_t begin = start_of_line(text, edits.front().begin);
    size_t end = begin, count = 0;
    for (; count < edits.size() && (count == 0 || edits[count].begin < end || end == text.size()); ++count) {
      if (edits[count].end >= end) end = start_of_next_line(text, edits[count].end);
    }
    Change change = without_common_lines(text, begin, end, edited(text, edits.first(count), begin, end));
    if (!changes.empty() && changes.back().end == change.begin) {
      changes.back().end = change.end;
      changes.back().text += change.text;
    } else {
      changes.push_back(std::move(change));
    }
    edits = edits.subspan(count);
  }
  return changes;
}

void append_lines(std::string& diff, char sign, std::string_view lines) {
  while (!lines.empty()) {
    const auto line = lines.substr(0, start_of_next_line(lines, 0));
    diff += fmt::format("{}{}{}", sign, line, line.ends_with('\n') ? "" : "\n\\ No newline at end of file\n");
    lines.remove_prefix(line.size());
  }
}

}  // namespace

std::string unified_diff(std::string_view name, std::string_view text, const Edits& edits) {
  if (edits.empty()) return "";
  const auto between = [&](size_t begin, size_t end) { return text.substr(begin, end - begin); };
  const auto changes = changed_lines(text, edits);
  std::string diff = fmt::format("--- {0}\n+++ {0}\n", name);
  size_t offset = 0, old_line = 0, new_line = 0;  // what the hunks so far have passed
  for (auto change = changes.begin(); change != changes.end();) {
    size_t begin = change->begin;
    for (size_t i = 0; i < context_lines && begin > 0; ++i) begin = start_of_line(text, begin - 1);
    const size_t skipped = count_lines(between(offset, begin));
    std::string hunk;
    size_t added = 0, removed = 0;
    offset = begin;
    do {
      append_lines(hunk, ' ', between(offset, change->begin));
      append_lines(hunk, '-', between(change->begin, change->end));
      append_lines(hunk, '+', change->text);
      removed += count_lines(between(change->begin, change->end));
      added += count_lines(change->text);
      offset = change->end;
      ++change;
    } while (change != changes.end() && count_lines(between(offset, change->begin)) <= 2 * context_lines);
    const size_t context = offset;
    for (size_t i = 0; i < context_lines; ++i) offset = start_of_next_line(text, offset);
    append_lines(hunk, ' ', between(context, offset));

    const size_t old_count = count_lines(between(begin, offset)), new_count = old_count + added - removed;
    diff += fmt::format("@@ -{},{} +{},{} @@\n{}", old_line + skipped + 1, old_count,
                        new_line + skipped + (new_count > 0 ? 1 : 0), new_count, hunk);
    old_line += skipped + old_count;
    new_line += skipped + new_count;
  }
  return diff;
}

}  // namespace stillalive::manifest
