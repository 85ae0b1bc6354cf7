#include "capture/parcel.h"

#include <string.h>
#include <zlib.h>

static uint32_t
check_of(const struct parcel *parcel, uint32_t salt)
{
	return crc32(salt, (const uint8_t *)parcel, offsetof(struct parcel, check));
}

void
parcel_seal(struct parcel *parcel, uint32_t salt, const uint8_t *id, const uint8_t *packets)
{
	memcpy(parcel->magic, PARCEL_MAGIC, sizeof(parcel->magic));
	parcel->version = PARCEL_VERSION;
	parcel->body_check =
		crc32(crc32(0, id, parcel->id_length), packets, parcel->length - parcel->id_length);
	parcel->check = check_of(parcel, salt);
}

bool
parcel_is_sound(const struct parcel *parcel, uint32_t salt)
{
	return memcmp(parcel->magic, PARCEL_MAGIC, sizeof(parcel->magic)) == 0 &&
	       parcel->version == PARCEL_VERSION && parcel->check == check_of(parcel, salt) &&
	       parcel->length <= PARCEL_BODY_MAX && parcel->id_length <= PARCEL_ID_MAX &&
	       parcel->id_length <= parcel->length && parcel->owner_length <= parcel->id_length;
}

bool
parcel_has_body(const struct parcel *parcel, const uint8_t *body)
{
	size_t at = parcel->id_length;
	uint32_t packets = 0;

	if (crc32(0, body, parcel->length) != parcel->body_check)
		return false;
	for (; at + sizeof(struct parcel_packet) <= parcel->length; packets++)
		at += parcel_packet_size((const struct parcel_packet *)(body + at));
	return at == parcel->length && packets == parcel->packets;
}
