#pragma once

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/library.hpp"

namespace stillalive {

struct OpenSsl : Library {
  OpenSsl() : Library("libssl.so.3") {}

  LIBRARY_FUNCTION(TLS_client_method);
  LIBRARY_FUNCTION(SSL_CTX_new);
  LIBRARY_FUNCTION(SSL_new);
  LIBRARY_FUNCTION(SSL_free);
  LIBRARY_FUNCTION(SSL_set_fd);
  LIBRARY_FUNCTION(SSL_set_options);
  LIBRARY_FUNCTION(SSL_set_security_level);
  LIBRARY_FUNCTION(SSL_set_alpn_protos);
  LIBRARY_FUNCTION(SSL_get0_alpn_selected);
  LIBRARY_FUNCTION(SSL_ctrl);
  LIBRARY_FUNCTION(SSL_connect);
  LIBRARY_FUNCTION(SSL_read);
  LIBRARY_FUNCTION(SSL_write);
  LIBRARY_FUNCTION(SSL_shutdown);
  LIBRARY_FUNCTION(SSL_get_error);
  LIBRARY_FUNCTION(ERR_clear_error);

  // Like the kubelet's, it verifies no certificate.
  SSL_CTX* context = SSL_CTX_new(TLS_client_method());
};

inline const OpenSsl& openssl() {
  static const OpenSsl library;
  return library;
}

}  // namespace stillalive
