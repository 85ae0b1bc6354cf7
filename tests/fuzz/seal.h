/* Makes a client's QUIC Initial of any frames, so that fuzzed bytes get past the encryption. Pure.
 */
#pragma once

#include "base/cursor.h"

#define SEAL_OVERHEAD 64

struct seal {
	bool is_version_2;
	struct span id; /* of at most 20 bytes */
	uint32_t number;
};

/* `room` takes the frames and SEAL_OVERHEAD, and the frames are fewer than 16,000 bytes. */
struct span seal_initial(const struct seal *seal, struct span frames, uint8_t *room);
