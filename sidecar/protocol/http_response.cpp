#include "protocol/http_response.hpp"

#include "base/format.hpp"
#include "base/text.hpp"

// llhttp refuses heads that the kubelet takes: bare line feeds, a repeated Content-Length, odd header names.
// So the head is read here, and llhttp gets a clean head in its place and parses the body.
namespace stillalive {

using Progress = ResponseParser::Progress;

ResponseParser::ResponseParser(size_t body_limit, std::function<void(std::string_view)> on_body)
    : body_room_(body_limit), framing_room_(body_limit * 8 + largest_head), on_body_(std::move(on_body)) {
  callbacks_.on_body = [](llhttp_t* parser, const char* data, size_t size) -> int {
    auto& self = *static_cast<ResponseParser*>(parser->data);
    size = std::min(size, self.body_room_);
    self.body_room_ -= size;
    if (self.on_body_) self.on_body_({data, size});
    return 0;
  };
  callbacks_.on_message_complete = [](llhttp_t* parser) -> int {
    static_cast<ResponseParser*>(parser->data)->whole_ = true;
    return HPE_PAUSED;
  };
  llhttp_init(&body_, HTTP_RESPONSE, &callbacks_);
  body_.data = this;
}

bool ResponseParser::read_status(std::string_view line) {
  const auto version = take_until(line, ' ');
  line = trim(line);
  const auto code = take_until(line, ' ');
  head_.status = parse_number<int>(code).value_or(0);
  head_.closes = head_.old_version = version == "HTTP/1.0";
  return version.starts_with("HTTP/") && version.size() == 8 && code.size() == 3 && head_.status >= 100;
}

bool ResponseParser::read_header(std::string_view line) {
  if (line.front() == ' ' || line.front() == '\t') return true;  // folded
  if (line.find(':') == line.npos) return false;
  const std::string name = lower(take_until(line, ':'));
  const auto value = trim(line);
  if (name == "content-length") {
    const auto length = parse_number<uint64_t>(value);
    if (!length || head_.length.value_or(*length) != *length) return false;
    head_.length = length;
  } else if (name == "transfer-encoding" && !head_.old_version) {
    head_.chunked = true;
    return lower(value) == "chunked";
  } else if (name == "connection") {
    head_.closes = lower(value).find("close") != std::string::npos;
  } else if (name == "server") {
    const std::string server = lower(value.substr(0, value.find('/')));
    head_.front_end = server == "nginx" || server == "openresty" || server == "caddy" || server == "envoy";
  } else if (name == "location" && head_.location.empty()) {
    head_.location = value;
  }
  return true;
}

Progress ResponseParser::read_line(std::string_view line) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  if (head_.status == 0) return read_status(line) ? Progress::more : Progress::malformed;
  if (!line.empty()) return read_header(line) ? Progress::more : Progress::malformed;
  if (head_.status < 200 && head_.status != 101) {
    head_ = {};
    return Progress::more;
  }
  if (head_.status == 101 || head_.status == 204 || head_.status == 304) {
    whole_ = true;
    return Progress::done;
  }
  in_body_ = true;
  head_.closes = head_.closes || (!head_.chunked && !head_.length);
  const std::string framing = head_.chunked  ? "Transfer-Encoding: chunked\r\n"
                              : head_.length ? fmt::format("Content-Length: {}\r\n", *head_.length)
                                             : "";
  return read_body(fmt::format("HTTP/1.1 200 OK\r\n{}\r\n", framing));
}

Progress ResponseParser::read_body(std::string_view bytes) {
  const llhttp_errno_t result = llhttp_execute(&body_, bytes.data(), bytes.size());
  if (whole_ || body_room_ == 0) return Progress::done;
  framing_room_ -= std::min(framing_room_, bytes.size());
  return result == HPE_OK && framing_room_ > 0 ? Progress::more : Progress::malformed;
}

Progress ResponseParser::feed(std::string_view bytes) {
  while (!in_body_ && !bytes.empty()) {
    const bool ends_line = bytes.find('\n') != bytes.npos;
    const auto piece = take_until(bytes, '\n');
    head_size_ += piece.size() + 1;
    if (head_size_ > largest_head) return Progress::malformed;
    line_ += piece;
    // Something that is not HTTP may never send a line feed.
    if (head_.status == 0 && !std::string_view("HTTP/").starts_with(std::string_view(line_).substr(0, 5))) {
      return Progress::malformed;
    }
    if (!ends_line) break;
    const Progress progress = read_line(line_);
    line_.clear();
    if (progress != Progress::more) return progress;
  }
  return bytes.empty() ? Progress::more : read_body(bytes);
}

Progress ResponseParser::finish() {
  whole_ = in_body_ && !head_.chunked && !head_.length;
  return whole_ ? Progress::done : Progress::malformed;
}

}  // namespace stillalive
