/* Decides whether a request to Git LFS's batch API is a download. Pure. */
#pragma once

#include "proxy/http/head.h"

/* Returns NULL, or a constant sentence on why the request is malformed. */
const char *lfs_read_batch(const struct http_head *request, struct span body, bool *writes);
