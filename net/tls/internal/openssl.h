// Ownership and error handling for OpenSSL's objects, and the state behind a Config.

#ifndef WEFT_NET_TLS_INTERNAL_OPENSSL_H_
#define WEFT_NET_TLS_INTERNAL_OPENSSL_H_

#include <openssl/bio.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/ssl.h>
#include <openssl/x509.h>

#include <memory>
#include <string>
#include <vector>

#include "weft/base/fatal.h"
#include "weft/base/time.h"

namespace weft::net::tls::internal {

struct OpenSslDeleter {
  void operator()(BIO* bio) const { BIO_free(bio); }
  void operator()(EVP_PKEY* key) const { EVP_PKEY_free(key); }
  void operator()(SSL* ssl) const { SSL_free(ssl); }
  void operator()(SSL_CTX* ssl_context) const { SSL_CTX_free(ssl_context); }
  void operator()(X509* certificate) const { X509_free(certificate); }
  void operator()(STACK_OF(X509) * certificates) const {
    sk_X509_pop_free(certificates, X509_free);
  }
};

template <class T>
using OpenSslPtr = std::unique_ptr<T, OpenSslDeleter>;

// Returns the reason for the oldest error in the calling thread's queue, and empties the queue. The
// caller must not have waited since the call that failed, because it may then change threads.
inline std::string TakeErrorReason() {
  const char* const reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return reason == nullptr ? "unknown error" : reason;
}

// Takes ownership of the result of a call that fails only if memory is exhausted or OpenSSL's
// installation is broken.
template <class T>
OpenSslPtr<T> CheckAllocation(T* object) {
  if (object == nullptr) {
    weft::internal::Fatal("OpenSSL could not create an object: %s", TakeErrorReason().c_str());
  }
  return OpenSslPtr<T>(object);
}

struct ParsedCertificate {
  OpenSslPtr<X509> leaf;
  OpenSslPtr<STACK_OF(X509)> intermediates;
  OpenSslPtr<EVP_PKEY> private_key;
};

// The callbacks of `ssl_context` point to this object, so each connection holds a reference to it.
struct ConfigState {
  OpenSslPtr<SSL_CTX> ssl_context;
  std::vector<ParsedCertificate> certificates;
  std::string alpn_list;  // Each protocol's name follows a byte that contains its length.
  Duration handshake_timeout{};
};

}  // namespace weft::net::tls::internal

#endif  // WEFT_NET_TLS_INTERNAL_OPENSSL_H_
