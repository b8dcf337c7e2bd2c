#include "manifest/diff.hpp"

#include <algorithm>

#include "base/format.hpp"

namespace stillalive::manifest {
namespace {

constexpr size_t context_lines = 3;

// Whole lines that differ. The new ones are views of the text and its edits, since one line may be the file.
struct Change {
  size_t begin, end;
  std::vector<std::string_view> pieces;
};

size_t start_of_line(std::string_view text, size_t offset) { return text.substr(0, offset).rfind('\n') + 1; }

size_t start_of_next_line(std::string_view text, size_t offset) {
  return std::min(text.find('\n', offset), text.size() - 1) + 1;
}

size_t count_lines(std::string_view text) {
  return static_cast<size_t>(std::ranges::count(text, '\n')) + (text.empty() || text.ends_with('\n') ? 0 : 1);
}

size_t count_lines(const std::vector<std::string_view>& pieces) {
  size_t count = pieces.empty() || pieces.back().ends_with('\n') ? 0 : 1;
  for (const auto piece : pieces) count += static_cast<size_t>(std::ranges::count(piece, '\n'));
  return count;
}

// Leaves out the first lines that the edits did not change, and the last.
Change without_common_lines(std::string_view text, size_t begin, size_t end, std::span<const Edit> edits) {
  auto pieces = edited_pieces(text, edits, begin, end);
  std::span<std::string_view> rest = pieces;
  const auto strip_front = [&](std::string_view line) {
    size_t index = 0;
    for (; index < rest.size() && rest[index].size() <= line.size();
         line.remove_prefix(rest[index++].size())) {
      if (!line.starts_with(rest[index])) return false;
    }
    if (!line.empty() && (index == rest.size() || !rest[index].starts_with(line))) return false;
    rest = rest.subspan(index);
    if (!line.empty()) rest.front().remove_prefix(line.size());
    return true;
  };
  const auto strip_back = [&](std::string_view line) {
    size_t count = rest.size();
    for (; count > 0 && rest[count - 1].size() <= line.size(); line.remove_suffix(rest[--count].size())) {
      if (!line.ends_with(rest[count - 1])) return false;
    }
    if (count == 0 ? !line.empty() : !rest[count - 1].ends_with("\n" + std::string(line))) return false;
    rest = rest.first(count);
    if (count > 0) rest.back().remove_suffix(line.size());
    return true;
  };
  while (begin < end) {
    const auto line = text.substr(begin, start_of_next_line(text, begin) - begin);
    if (!line.ends_with('\n') || !strip_front(line)) break;
    begin += line.size();
  }
  while (begin < end) {
    const size_t start = start_of_line(text, end - 1);
    if (!strip_back(text.substr(start, end - start))) break;
    end = start;
  }
  return {begin, end, {rest.begin(), rest.end()}};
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
      changes.back().pieces.insert(changes.back().pieces.end(), change.pieces.begin(), change.pieces.end());
    } else {
      changes.push_back(std::move(change));
    }
    edits = edits.subspan(count);
  }
  return changes;
}

void write_lines(const Sink& write, std::string_view sign, const std::vector<std::string_view>& pieces) {
  bool within_line = false;
  for (std::string_view rest : pieces) {
    while (!rest.empty()) {
      const auto part = rest.substr(0, start_of_next_line(rest, 0));
      if (!within_line) write(sign);
      write(part);
      within_line = !part.ends_with('\n');
      rest.remove_prefix(part.size());
    }
  }
  if (within_line) write("\n\\ No newline at end of file\n");
}

}  // namespace

void write_diff(std::string_view name, std::string_view text, const Edits& edits, const Sink& write) {
  if (edits.empty()) return;
  const auto between = [&](size_t begin, size_t end) { return text.substr(begin, end - begin); };
  const auto changes = changed_lines(text, edits);
  write(fmt::format("--- {0}\n+++ {0}\n", name));
  size_t offset = 0, old_line = 0, new_line = 0;  // what the hunks so far have passed
  for (auto next = changes.begin(); next != changes.end();) {
    const auto first = next;
    size_t begin = first->begin, end = 0, added = 0, removed = 0;
    do {
      removed += count_lines(between(next->begin, next->end));
      added += count_lines(next->pieces);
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
      write_lines(write, " ", {between(begin, change.begin)});
      write_lines(write, "-", {between(change.begin, change.end)});
      write_lines(write, "+", change.pieces);
      begin = change.end;
    }
    write_lines(write, " ", {between(begin, end)});
    offset = end;
    old_line += skipped + old_count;
    new_line += skipped + new_count;
  }
}

}  // namespace stillalive::manifest
