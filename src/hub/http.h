#pragma once

// Makes HTTP requests with libcurl, which follows redirects and uses the proxies that the environment names.

#include <map>
#include <string>

#include <absl/functional/function_ref.h>

#include "base/error.h"

namespace cnnbench {

// The server could not be reached, or the transfer broke off. The message gives only the cause.
class NetworkError : public UserError {
 public:
  using UserError::UserError;
};

struct HttpRequest {
  std::string url;
  std::string token;  // It is sent only to the URL's own scheme, host and port, and not to those of a redirect.
  int silent_seconds;
};

struct HttpReply {
  // Returns an empty string if there is no such header. `name` is in lower case.
  std::string header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }

  long status = 0;
  // These are the last response's headers. Those that start with "x-" come from the first response that has them.
  std::map<std::string, std::string> headers;
};

// Follows no further redirect once a response has `final_header`.
HttpReply http_head(const HttpRequest& request, const std::string& final_header);

// `take` gets the body in pieces, but only if the status is 200. It may throw.
HttpReply http_get(const HttpRequest& request, absl::FunctionRef<void(std::string_view)> take);

}  // namespace cnnbench
