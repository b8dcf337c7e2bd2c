#pragma once

#include <llhttp.h>

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace stillalive {

// Reads a caller's requests, strictly.
class RequestParser {
 public:
  static constexpr size_t largest_head = 8192;

  struct Request {
    std::string target;
    bool head_only = false;
    bool keep_alive = false;
    int refusal = 0;  // the status to refuse it with, after which the connection closes
  };

  RequestParser();

  // Takes bytes up to the end of one request. There is no result until then.
  std::optional<Request> feed(std::string_view& bytes);
  bool is_between_requests() const { return complete_ || size_ == 0; }

 private:
  int end_head();

  llhttp_t parser_{};
  Request request_;
  size_t size_ = 0;
  bool complete_ = false;
};

// The kubelet sends the same few requests for ever, and parsing is a tenth of what answering one costs.
class RecentRequests {
 public:
  // The same as parser.feed(bytes).
  std::optional<RequestParser::Request> feed(RequestParser& parser, std::string_view& bytes);

 private:
  struct Known {
    std::string bytes;
    std::optional<RequestParser::Request> request;
  };
  std::array<Known, 8> known_;
  size_t oldest_ = 0;
};

}  // namespace stillalive
