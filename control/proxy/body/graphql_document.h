/*
 * Finds the kinds of operation in a GraphQL document. It reads every token, but parses only as much
 * as tells the definitions apart: the server refuses whatever else is wrong. Pure.
 */
#pragma once

#include "base/cursor.h"

#define GRAPHQL_DEPTH_MAX 256 /* of brackets */

/*
 * Sets `*writes` if there is a mutation or a subscription, and otherwise leaves it. Returns NULL,
 * or a sentence if the document is invalid, or if servers' lexers disagree on it.
 */
const char *graphql_document_read(struct span document, bool *writes);
