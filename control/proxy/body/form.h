/*
 * Tells in which ways a server might read a body that should be JSON. Many ignore Content-Type, and
 * many obey it, so a body that is labelled as a form must be harmless as both. Pure.
 */
#pragma once

#include "proxy/http/head.h"

/*
 * Sets `*form` to the body if a server could take it for a form, and else to no bytes. Returns
 * NULL, or a sentence if the request's type is one that the proxy cannot read.
 */
const char *form_of_body(const struct http_head *request, struct span body, struct span *form);
