#pragma once

#include <libpq-fe.h>

#include "base/library.hpp"

namespace stillalive {

struct Libpq : Library {
  Libpq() : Library("libpq.so.5") {}

  LIBRARY_FUNCTION(PQconninfoParse);
  LIBRARY_FUNCTION(PQconninfoFree);
  LIBRARY_FUNCTION(PQconnectStart);
  LIBRARY_FUNCTION(PQconnectPoll);
  LIBRARY_FUNCTION(PQsetErrorVerbosity);
  LIBRARY_FUNCTION(PQsetNoticeProcessor);
  LIBRARY_FUNCTION(PQsetnonblocking);
  LIBRARY_FUNCTION(PQstatus);
  LIBRARY_FUNCTION(PQsocket);
  LIBRARY_FUNCTION(PQerrorMessage);
  LIBRARY_FUNCTION(PQsendQuery);
  LIBRARY_FUNCTION(PQflush);
  LIBRARY_FUNCTION(PQconsumeInput);
  LIBRARY_FUNCTION(PQisBusy);
  LIBRARY_FUNCTION(PQgetResult);
  LIBRARY_FUNCTION(PQresultStatus);
  LIBRARY_FUNCTION(PQntuples);
  LIBRARY_FUNCTION(PQgetvalue);
  LIBRARY_FUNCTION(PQclear);
  LIBRARY_FUNCTION(PQfinish);
};

// Throws InputError if libpq is not installed.
inline const Libpq& libpq() {
  static const Libpq library;
  return library;
}

}  // namespace stillalive
