#include "hub/http.h"

#include <array>
#include <filesystem>
#include <memory>
#include <optional>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <curl/curl.h>

#include "base/host.h"

namespace cnnbench {
namespace {

// The path that is built into libcurl exists only on the machine that built the archive, so the host's comes first.
std::string certificate_bundle() {
  for (const char* name : {"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"}) {
    if (std::string path = text_in_variable(name); !path.empty()) return path;
  }
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (std::error_code absent; std::filesystem::exists(path, absent)) return path;
  }
  return "";
}

class Transfer {
 public:
  explicit Transfer(const HttpRequest& request) {
    if (!curl_) throw NetworkError("libcurl cannot start");
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_REDIR_PROTOCOLS_STR, request.url.starts_with("https:") ? "https" : "http,https");
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_USERAGENT, "cnnbench/" CNNBENCH_VERSION);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, long{request.silent_seconds});
    set(CURLOPT_LOW_SPEED_TIME, long{request.silent_seconds});
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_ERRORBUFFER, cause_.data());
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    set(CURLOPT_HEADERFUNCTION, &callback<&Transfer::take_header>);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, &callback<&Transfer::take_body>);
    set(CURLOPT_WRITEDATA, this);
    if (!request.token.empty()) {
      set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      set(CURLOPT_XOAUTH2_BEARER, request.token.c_str());
    }
    if (const std::string bundle = certificate_bundle(); !bundle.empty()) {
      set(CURLOPT_CAINFO, bundle.c_str());
      set(CURLOPT_PROXY_CAINFO, bundle.c_str());
    }
    if (const std::string folder = text_in_variable("SSL_CERT_DIR"); !folder.empty())
      set(CURLOPT_CAPATH, folder.c_str());
  }

  HttpReply head(const std::string& final_header) {
    final_header_ = final_header;
    set(CURLOPT_NOBODY, 1L);
    return perform();
  }

  HttpReply get(absl::FunctionRef<void(std::string_view)> take) {
    take_.emplace(take);
    return perform();
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(curl_.get(), option, value);
  }

  // An exception must not pass through libcurl, so it is kept until the transfer has ended.
  template <void (Transfer::*Take)(std::string_view)>
  static size_t callback(char* bytes, size_t /*always_one*/, size_t count, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    try {
      (transfer.*Take)({bytes, count});
    } catch (...) {
      transfer.failure_ = std::current_exception();
    }
    return transfer.failure_ || transfer.has_enough_ ? CURL_WRITEFUNC_ERROR : count;
  }

  void take_header(std::string_view line) {
    line = absl::StripAsciiWhitespace(line);
    if (line.starts_with("HTTP/")) {
      std::erase_if(reply_.headers, [](const auto& header) { return !header.first.starts_with("x-"); });
    } else if (line.empty()) {
      curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &reply_.status);
      has_enough_ = final_header_ && reply_.headers.contains(*final_header_);
    } else {
      const std::pair<std::string_view, std::string_view> parts = absl::StrSplit(line, absl::MaxSplits(':', 1));
      reply_.headers.try_emplace(absl::AsciiStrToLower(parts.first), absl::StripAsciiWhitespace(parts.second));
    }
  }

  void take_body(std::string_view piece) {
    if (take_ && reply_.status == 200) (*take_)(piece);
  }

  HttpReply perform() {
    const CURLcode code = curl_easy_perform(curl_.get());
    if (failure_) std::rethrow_exception(failure_);
    if (code == CURLE_OK || has_enough_) return reply_;
    const bool is_trust = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
    throw NetworkError("{}{}", cause_[0] != '\0' ? cause_.data() : curl_easy_strerror(code),
                       is_trust ? "; to trust other certificates, set CURL_CA_BUNDLE to their file" : "");
  }

  std::array<char, CURL_ERROR_SIZE> cause_{};
  std::optional<std::string> final_header_;
  std::optional<absl::FunctionRef<void(std::string_view)>> take_;
  HttpReply reply_;
  bool has_enough_ = false;
  std::exception_ptr failure_;
  std::unique_ptr<CURL, void (*)(CURL*)> curl_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace

HttpReply http_head(const HttpRequest& request, const std::string& final_header) {
  return Transfer(request).head(final_header);
}

HttpReply http_get(const HttpRequest& request, absl::FunctionRef<void(std::string_view)> take) {
  return Transfer(request).get(take);
}

}  // namespace cnnbench
