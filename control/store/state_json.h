/*
 * A sandbox's state as the JSON that is stored, and that every later version reads. Pure.
 *
 * core        {start, last_seen, status, containment, upload, download, network}, and where there
 *             are any: note, source_mac, the budget `lookups`, and the counts `violations`,
 *             `denied_lookups` and `tool_violations` (with `monitored_` in front for monitor mode).
 *             containment is null or {cause, reason, at}, with `overrun` for what a byte budget
 *             stopped.
 *             network is null or {name, key, addresses}. The key is 16 bytes in hexadecimal: an
 *             IPv6 or IPv4-mapped address, or a MAC and zeros.
 *             source_mac is {mac, shared}: the MAC that it last sent from, or had when it was
 *             contained, and whether several sandboxes have had that at once.
 * pins        A list of {name, address} and {name, alias}, least recently used first. `owner` names
 *             the DNS record that gave either, unless that is `name`.
 * new_pins    The same, for those added since a list of more than 256 was last written.
 * violations  A list of {reason, name, address, port}, with `by_deny` and `monitored` if true,
 *             and a denied `request`, which is written as a name is.
 * tallies     The counters. Each is {id, kind}, where the id is the first 8 bytes of a SHA-256 of
 *             what is counted. The kind is wildcard_name; connections, with a budget of that name;
 *             or account, a rule's budget, with upload, download, the first `destination` that it
 *             was charged for, and the `scope` of its connections' ids.
 *
 * A budget is {spent, forfeited, reserved, limit, wanted}, with a null limit for none. `spent`
 * includes `forfeited`, a restart goes on from `reserved`, and `wanted` is what `spent` would have
 * come to with the packet that the budget stopped. Statuses, causes and reasons have the names that
 * events give them. Host names and aliases are in base64, as a sandbox may put any bytes in them.
 */
#pragma once

#include <jansson.h>

#include "channel/sandbox_state.h"

/* What a state is stored as: its core, and each of its lists. */
enum state_piece {
	PIECE_CORE,
	PIECE_COUNTERS,
	PIECE_PINS,
	PIECE_VIOLATIONS,
	PIECE_NEW_PINS,
	PIECE_COUNT,
};

extern const char *const state_piece_names[PIECE_COUNT + 1];

bool state_json_has(const struct sandbox_state *state, enum state_piece piece);
/* Of the counters, it leaves out those that are saved. */
json_t *state_json_write(const struct sandbox_state *state, enum state_piece piece);
/* Adds one piece. False if it is not in this form; the state must still be cleared then. */
bool state_json_read(struct sandbox_state *state, enum state_piece piece, json_t *json);

/* Null for UNLIMITED. */
json_t *state_json_limit(uint64_t limit);
