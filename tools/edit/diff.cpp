#include "edit/diff.hpp"

#include <algorithm>
#include <ranges>

#include "base/format.hpp"

namespace stillalive::manifest {
namespace {

constexpr size_t context_lines = 3;

// The whole lines from `begin` to `end`, and those that take their place.
struct Change {
  size_t begin, end;
  std::string lines;
};

// Unlike line_start and next_break, these take only LF for a line break, as diff and patch do.
size_t start_of_line(std::string_view text, size_t offset) { return text.substr(0, offset).rfind('\n') + 1; }

size_t start_of_next_line(std::string_view text, size_t offset) {
  return std::min(text.find('\n', offset), text.size() - 1) + 1;
}

size_t count_lines(std::string_view text) {
  return static_cast<size_t>(std::ranges::count(text, '\n')) + (text.empty() || text.ends_with('\n') ? 0 : 1);
}

// The change that `edits` make from `begin` to `end`, without the unchanged lines at its start and its end.
Change without_common_lines(std::string_view text, size_t begin, size_t end, std::span<const Edit> edits) {
  const auto common = [](auto&& one, auto&& other) {
    return static_cast<size_t>(std::ranges::mismatch(one, other).in1 - one.begin());
  };
  std::string_view before = text.substr(begin, end - begin);
  std::string after = edited(text, edits, begin, end);
  const size_t head = start_of_line(before, common(before, after));
  before.remove_prefix(head);
  after.erase(0, head);
  size_t tail = common(before | std::views::reverse, after | std::views::reverse);
  const auto tail_is_whole_lines = [&](std::string_view of) {
    return tail == of.size() || of[of.size() - tail - 1] == '\n';
  };
  while (tail > 0 && !(tail_is_whole_lines(before) && tail_is_whole_lines(after))) --tail;
  after.resize(after.size() - tail);
  return {begin + head, end - tail, std::move(after)};
}

std::vector<Change> changed_lines(std::string_view text, std::span<const Edit> edits) {
  std::vector<Change> changes;
  while (!edits.empty()) {
    const size_t begin = start_of_line(text, edits.front().begin);
    size_t end = begin, count = 0;
    for (; count < edits.size() && (count == 0 || edits[count].begin < end || end == text.size()); ++count) {
      if (edits[count].end >= end) end = start_of_next_line(text, edits[count].end);
    }
    Change change = without_common_lines(text, begin, end, edits.first(count));
    if (!changes.empty() && changes.back().end == change.begin) {
      changes.back().end = change.end;
      changes.back().lines += change.lines;
    } else {
      changes.push_back(std::move(change));
    }
    edits = edits.subspan(count);
  }
  return changes;
}

void write_lines(const Sink& write, std::string_view sign, std::string_view lines) {
  while (!lines.empty()) {
    const auto line = lines.substr(0, start_of_next_line(lines, 0));
    write(sign);
    write(line);
    if (!line.ends_with('\n')) write("\n\\ No newline at end of file\n");
    lines.remove_prefix(line.size());
  }
}

}  // namespace

void write_diff(std::string_view name, std::string_view text, const Edits& edits, const Sink& write) {
  if (edits.empty()) return;
  const auto between = [&](size_t begin, size_t end) { return text.substr(begin, end - begin); };
  const auto changes = changed_lines(text, edits);
  write(fmt::format("--- {0}\n+++ {0}\n", name));
  size_t offset = 0, old_line = 0, new_line = 0;  // at the end of the previous hunk
  for (auto next = changes.begin(); next != changes.end();) {
    const auto first = next;
    size_t begin = first->begin, end = 0, added = 0, removed = 0;
    do {
      removed += count_lines(between(next->begin, next->end));
      added += count_lines(next->lines);
      end = next->end;
      ++next;
    } while (next != changes.end() && count_lines(between(end, next->begin)) <= 2 * context_lines);
    for (size_t i = 0; i < context_lines; ++i) {
      if (begin > 0) begin = start_of_line(text, begin - 1);
      end = start_of_next_line(text, end);
    }

    const size_t skipped = count_lines(between(offset, begin));
    const size_t old_count = count_lines(between(begin, end)), new_count = old_count + added - removed;
    write(fmt::format("@@ -{},{} +{},{} @@\n", old_line + skipped + 1, old_count,
                      new_line + skipped + (new_count > 0 ? 1 : 0), new_count));
    for (const Change& change : std::span(first, next)) {
      write_lines(write, " ", between(begin, change.begin));
      write_lines(write, "-", between(change.begin, change.end));
      write_lines(write, "+", change.lines);
      begin = change.end;
    }
    write_lines(write, " ", between(begin, end));
    offset = end;
    old_line += skipped + old_count;
    new_line += skipped + new_count;
  }
}

}  // namespace stillalive::manifest
