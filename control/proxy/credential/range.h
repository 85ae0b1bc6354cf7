/*
 * Makes a request for a range of bytes safe to blank. A range could cut a secret into parts too
 * small to recognise. So the server is asked for a margin on each side as well, and the client gets
 * its own range of the blanked bytes: what it would have got from a download of the whole. Pure.
 */
#pragma once

#include "proxy/http/head.h"

/* Set `margin`, and leave the other members zero. */
struct range {
	uint64_t margin;

	/* What the client asked for. */
	bool is_widened;
	bool is_suffix; /* the last `last` bytes */
	uint64_t first;
	uint64_t last; /* UINT64_MAX for the end */

	/* Of the response's body. */
	bool is_trimmed;
	uint64_t length; /* as the server sends it */
	uint64_t skipped; /* how many bytes at its start the client does not get */
	uint64_t kept;
};

/* A request for several ranges of bytes, or for an invalid one, becomes one for the whole. */
void range_widen(struct range *range, struct http_head *request);
/*
 * Makes the head of a final response describe what the client asked for. Returns NULL, or a
 * sentence if the body is a part that cannot be blanked.
 */
const char *range_trim(struct range *range, struct http_head *response);
/* Removes the checksums of the body that the server sent, which would tell of its margins. */
void range_remove_checksums(struct http_head *head);
