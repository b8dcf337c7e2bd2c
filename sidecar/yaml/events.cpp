#include "yaml/events.hpp"

#include <new>

#include "base/format.hpp"
#include "base/text.hpp"
#include "yaml/unicode.hpp"

namespace stillalive::yaml {
namespace {

std::string_view advice(std::string_view problem) {
  const auto has = [&](std::string_view part) { return problem.find(part) != std::string_view::npos; };
  if (has("escape") || has("hexdecimal")) return "write a backslash as \\\\, or use single quotes";
  if (has("<document start>")) return "put a line with --- between documents";
  if (has("','")) return "check the commas and brackets from here back to the opening one";
  if (has("mapping values")) return "check the indentation, and quote a value that holds \": \"";
  if (has("cannot start") || has("alphabetic")) return "put the value in quotes";
  if (has("expected ':'")) return "write key: value, with a space after the colon";
  return "check the indentation and the quotes here and on the line before";
}

}  // namespace

Events::Events(const Source& source)
    : source_(source), json_(trim(source.text).starts_with('{')), input_(source.text) {
  if (json_) adapt_json();
  if (!yaml_parser_initialize(&parser_)) throw std::bad_alloc();
  yaml_parser_set_encoding(&parser_, YAML_UTF8_ENCODING);
  yaml_parser_set_input_string(&parser_, reinterpret_cast<const unsigned char*>(input_.data()),
                               input_.size());
}

Events::Events(const Source& nothing, Pieces pieces)
    : source_(nothing), pieces_(pieces), json_(!pieces.empty() && pieces.front().starts_with('{')) {
  if (!yaml_parser_initialize(&parser_)) throw std::bad_alloc();
  yaml_parser_set_encoding(&parser_, YAML_UTF8_ENCODING);
  const auto fill = [](void* self, unsigned char* buffer, size_t size, size_t* count) {
    *count = static_cast<Events*>(self)->take({buffer, size});
    return 1;
  };
  yaml_parser_set_input(&parser_, fill, this);
}

Events::~Events() {
  yaml_event_delete(&event_);
  yaml_parser_delete(&parser_);
}

// JSON allows two things that libyaml does not: tabs around the document, and escaped surrogate pairs.
void Events::adapt_json() {
  const auto body = trim(input_);
  std::string before(input_.data(), body.data());
  std::string after(input_.substr(before.size() + body.size()));
  if ((before + after).find('\t') == std::string::npos && body.find("\\u") == body.npos) return;
  std::ranges::replace(before, '\t', ' ');
  std::ranges::replace(after, '\t', ' ');
  adapted_.reserve(input_.size());
  adapted_ += before;
  append_adapted(body);
  input_ = adapted_ += after;
}

void Events::append_adapted(std::string_view json) {
  while (!json.empty()) {
    size_t length = json.starts_with("\\\\") ? 2 : 1;
    if (const auto code = surrogate_escape(json)) {
      adapted_ += fmt::format("\\U{:08X}", static_cast<uint32_t>(*code));
      shortened_.push_back(adapted_.size());
      length = 12;
    } else {
      adapted_ += json.substr(0, length);
    }
    json.remove_prefix(length);
  }
}

size_t Events::take(std::span<unsigned char> buffer) {
  for (; piece_.empty() && !pieces_.empty(); pieces_ = pieces_.subspan(1)) {
    piece_ = pieces_.front();
    if (!json_ || piece_.find("\\u") == piece_.npos) continue;
    adapted_.clear();
    shortened_.clear();
    append_adapted(piece_);
    piece_ = adapted_;
  }
  const auto part = piece_.substr(0, buffer.size());
  std::ranges::copy(part, buffer.begin());
  piece_.remove_prefix(part.size());
  return part.size();
}

void Events::advance() {
  previous_start_ = event_.start_mark;
  previous_end_ = event_.end_mark;
  previous_quoted_ =
      event_.type == YAML_SCALAR_EVENT && (event_.data.scalar.style == YAML_SINGLE_QUOTED_SCALAR_STYLE ||
                                           event_.data.scalar.style == YAML_DOUBLE_QUOTED_SCALAR_STYLE);
  yaml_event_delete(&event_);
  if (!yaml_parser_parse(&parser_, &event_)) explain_error();
}

uint32_t Events::offset(const yaml_mark_t& mark) {
  for (; characters_ < mark.index && bytes_ < input_.size(); ++characters_) {
    ++bytes_;
    while (bytes_ < input_.size() && is_continuation(input_[bytes_])) ++bytes_;
  }
  for (; characters_ > mark.index; --characters_) {
    --bytes_;
    while (is_continuation(input_[bytes_])) --bytes_;
  }
  const auto escapes = static_cast<size_t>(std::ranges::upper_bound(shortened_, bytes_) - shortened_.begin());
  return static_cast<uint32_t>(bytes_ + 2 * escapes);
}

void Events::refuse_template(size_t from, size_t to) const { refuse("{{", from, to, unrendered_template); }

void Events::refuse(std::string_view part, size_t from, size_t to, std::string_view message) const {
  const std::string_view text = source_.text;
  const size_t found = text.substr(0, text.find('\n', to)).find(part, text.substr(0, from).rfind('\n') + 1);
  if (found != std::string_view::npos) fail_at(source_, found, message);
}

// libyaml's own phrases are fixed text, so they give nothing of the file away.
void Events::explain_error() {
  if (parser_.error == YAML_MEMORY_ERROR) throw std::bad_alloc();
  const std::string_view problem = parser_.problem ? parser_.problem : "not YAML";
  const std::string_view context = parser_.context ? parser_.context : "";
  constexpr std::string_view open_quote = "this quote is not closed; end the value with the same quote";
  if (context.ends_with("quoted scalar") && problem.starts_with("found unexpected")) {
    fail_at(source_, offset(parser_.context_mark), open_quote);
  }
  // A quote left open runs on to the next one, and the error shows only there.
  if (previous_quoted_ && previous_start_.line < previous_end_.line &&
      previous_end_.line == parser_.problem_mark.line) {
    fail_at(source_, offset(previous_start_), open_quote);
  }
  const size_t at = offset(context.ends_with("simple key") ? parser_.context_mark : parser_.problem_mark);
  const size_t from = std::min<size_t>(offset(previous_start_), at);
  refuse_template(std::min<size_t>(offset(previous_end_), at), at);
  refuse("\u00A0", from, at, "a no-break space, as in text copied from a web page; write an ordinary space");
  refuse("```", from, at, "a Markdown fence; remove this line and the closing one");
  const size_t line_before = std::min(source_.text.rfind('\n', from), from);
  constexpr std::string_view comment = "JSON has no comments; remove it";
  for (const std::string opening : {"//", "/*"}) {
    if (trim(source_.text).starts_with(opening)) fail_at(source_, source_.text.find(opening), comment);
    if (json_) refuse(opening + ' ', line_before, at, comment);
  }
  if (source_.text[at] == '\t') fail_at(source_, at, "a tab; indent YAML with spaces");
  if (at == source_.text.size() && context.find("flow") != std::string_view::npos) {
    fail_at(source_, offset(parser_.context_mark), "a bracket is not closed; add the missing ] or }");
  }
  fail_at(source_, at, fmt::format("not valid YAML: {}; {}", problem, advice(problem)));
}

}  // namespace stillalive::yaml
