/* Decides whether a GraphQL request only reads. Pure. */
#pragma once

#include "proxy/http/head.h"

/*
 * Reads the documents in the request's query and in its body, which may be empty. Returns NULL, or
 * a constant sentence on why the request is malformed. `*writes` is false only if every operation
 * of every document is a query, whichever of them the request selects. A persisted query, whose
 * text only the server has, counts as a write.
 */
const char *graphql_read_request(const struct http_head *request, struct span body, bool *writes);
