#pragma once

#include <yaml.h>

#include <vector>

#include "yaml/file.hpp"

namespace stillalive::yaml {

// libyaml's event parser, with offsets in bytes and with errors that say what to change.
class Events {
 public:
  // Parses `pieces`, which is normally one piece: the text of `file`. If `file` has no text, there may be any
  // number of pieces, and offset() always returns 0.
  Events(const File& file, Pieces pieces);
  Events(const Events&) = delete;
  Events& operator=(const Events&) = delete;
  ~Events();

  // Moves to the next event, or throws InputError.
  void advance();
  const yaml_event_t& current() const { return event_; }

  // libyaml counts characters; this gives bytes. It scans from the previous mark, so call it in order.
  uint32_t offset(const yaml_mark_t& mark);

  // Throws InputError if a template's `{{` lies on the lines from one offset to the other.
  void reject_template(size_t from, size_t to) const;

 private:
  std::string_view adapt_json(std::string_view piece);
  size_t take(std::span<unsigned char> buffer);
  void reject(std::string_view part, size_t from, size_t to, std::string_view message) const;
  [[noreturn]] void explain_error();

  const File& file_;
  Pieces pieces_;           // those still to come
  std::string_view piece_;  // what is left of the present one
  bool json_;
  std::string adapted_;            // a copy of a JSON piece, changed so that libyaml accepts it
  std::vector<size_t> shortened_;  // the end of each surrogate pair in adapted_, now two bytes shorter
  std::string_view input_;         // the text in which libyaml counts its marks
  yaml_parser_t parser_{};
  yaml_event_t event_{};
  yaml_mark_t previous_start_{}, previous_end_{};
  bool previous_quoted_ = false;
  size_t characters_ = 0, bytes_ = 0;  // the mark last asked for, in both units
};

}  // namespace stillalive::yaml
