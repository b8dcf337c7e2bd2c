#include "protocol/http_request.hpp"

#include <utility>

#include "base/text.hpp"

namespace stillalive {
namespace {

// The start of "User-Agent: kube-probe/", name and value joined. It is short enough to need no allocation.
constexpr std::string_view kubelet_header = "user-agentkube-";

}  // namespace

RequestParser::RequestParser() {
  static constexpr auto self = [](llhttp_t* parser) { return static_cast<RequestParser*>(parser->data); };
  static const llhttp_settings_t callbacks = [] {
    llhttp_settings_t settings{};
    settings.on_url = [](llhttp_t* parser, const char* data, size_t size) {
      self(parser)->request_.target.append(data, size);
      return 0;
    };
    settings.on_header_field =
        settings.on_header_value = [](llhttp_t* parser, const char* data, size_t size) {
          std::string& header = self(parser)->header_;
          header.append(data, std::min(size, kubelet_header.size() - header.size()));
          return 0;
        };
    settings.on_header_value_complete = [](llhttp_t* parser) {
      self(parser)->request_.is_from_kubelet |=
          lower(std::exchange(self(parser)->header_, {})) == kubelet_header;
      return 0;
    };
    settings.on_headers_complete = [](llhttp_t* parser) { return self(parser)->end_head(); };
    settings.on_message_complete = [](llhttp_t* parser) -> int {
      self(parser)->complete_ = true;
      return HPE_PAUSED;
    };
    return settings;
  }();
  llhttp_init(&parser_, HTTP_REQUEST, &callbacks);
}

int RequestParser::end_head() {
  request_.head_only = parser_.method == HTTP_HEAD;
  request_.keep_alive =
      llhttp_should_keep_alive(&parser_) != 0 && parser_.http_minor == 1 && parser_.upgrade == 0;
  if (parser_.method != HTTP_GET && parser_.method != HTTP_HEAD) {
    request_.error_status = 405;
  } else if (parser_.http_major != 1) {
    request_.error_status = 400;
  } else if (parser_.content_length > 0 || (parser_.flags & F_TRANSFER_ENCODING) != 0) {
    request_.error_status = 413;
  }
  return request_.error_status == 0 ? 0 : -1;
}

std::optional<RequestParser::Request> RequestParser::feed(std::string_view& bytes) {
  parser_.data = this;  // here, so that a parser can be moved
  if (complete_) {
    request_ = {};
    size_ = 0;
    complete_ = false;
    llhttp_reset(&parser_);
  }
  const auto allowed = bytes.substr(0, largest_head - size_);
  const llhttp_errno_t result = llhttp_execute(&parser_, allowed.data(), allowed.size());
  size_ += allowed.size();
  if (complete_) {
    bytes.remove_prefix(static_cast<size_t>(llhttp_get_error_pos(&parser_) - allowed.data()));
    return std::move(request_);
  }
  bytes = {};
  if (result == HPE_OK && size_ < largest_head) return std::nullopt;
  if (request_.error_status == 0) request_.error_status = result == HPE_OK ? 431 : 400;
  request_.keep_alive = false;
  complete_ = true;
  return std::move(request_);
}

}  // namespace stillalive
