#include "correlator/finding.h"

#include <inttypes.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <stdlib.h>

#include "correlator/finding_merge.h"
#include "util/time.h"

#define DIGEST_SIZE 12
#define FINDING_QUOTA 16 /* incidents for each sandbox, detector and window */

const char *
finding_key(struct arena *arena, const char *prefix, const char *text)
{
	struct sha256_ctx hash;
	uint8_t digest[DIGEST_SIZE];
	char hex[BASE16_ENCODE_LENGTH(DIGEST_SIZE) + 1] = "";

	sha256_init(&hash);
	sha256_update(&hash, strlen(text), (const uint8_t *)text);
	sha256_digest(&hash, sizeof(digest), digest);
	base16_encode_update(hex, sizeof(digest), digest);
	return arena_format(arena, "%s:%s", prefix, hex);
}

const char *
finding_size(uint64_t bytes, char text[FINDING_AMOUNT_SIZE])
{
	static const char *const units[] = {"bytes", "kB", "MB", "GB", "TB"};
	double amount = (double)bytes;
	size_t unit = 0;

	for (; amount >= 1000 && unit + 1 < COUNT_OF(units); unit++)
		amount /= 1000;
	snprintf(text, FINDING_AMOUNT_SIZE, "%.*f %s", unit > 0, amount, units[unit]);
	return text;
}

const char *
finding_duration(uint64_t duration, char text[FINDING_AMOUNT_SIZE])
{
	uint64_t unit = duration >= 2 * HOUR ? HOUR : duration >= 2 * MINUTE ? MINUTE : SECOND;
	uint64_t count = max_u64((duration + unit / 2) / unit, 1);
	const char *noun = unit == HOUR ? "hour" : unit == MINUTE ? "minute" : "second";

	snprintf(text, FINDING_AMOUNT_SIZE, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
	return text;
}

static json_t *
sandbox_json(const struct tracked_sandbox *sandbox)
{
	return arena_require(json_pack("{ss ss sI}", "gateway", sandbox->gateway->name, "sandbox",
				       sandbox->id, "generation", (json_int_t)sandbox->generation));
}

static json_t *
body_of(const struct tracker *tracker, enum detector detector,
	const struct tracked_sandbox *sandbox, uint64_t time, const char *key, const char *summary,
	json_t *related, json_t *evidence)
{
	json_t *body = sandbox_json(sandbox);

	json_object_update_new(
		body, arena_require(json_pack(
			      "{so ss ss ss sb so sO}", "timestamp", time_to_json(time), "detector",
			      correlator_detector_name(detector), "key", key, "summary", summary,
			      "contain", tracker->config->contain[detector], "related", related,
			      "evidence", evidence)));
	return body;
}

/*
 * Without a quota, a few sandboxes could fill the queues and crowd out findings about the others.
 */
static bool
use_quota(const struct tracker *tracker, enum detector detector, struct tracked_sandbox *sandbox)
{
	struct finding_quota *quota = &sandbox->activity.quotas[detector];

	if (!tracker_within_window(tracker, quota->since, sandbox->last))
		*quota = (struct finding_quota){sandbox->last};
	if (quota->used == FINDING_QUOTA)
		return false;
	quota->used++;
	return true;
}

void
finding_report_single(struct tracker *tracker, enum detector detector,
		      struct tracked_sandbox *sandbox, const char *topic, json_t *evidence,
		      const char *format, ...)
{
	json_auto_t *owned = evidence;
	arena_auto_t temp = {0};
	va_list arguments;

	if (!use_quota(tracker, detector, sandbox)) {
		tracker->counters->withheld++;
		return;
	}
	va_start(arguments, format);
	const char *description = arena_vformat(&temp, format, arguments);

	va_end(arguments);
	const char *key =
		finding_key(&temp, correlator_detector_name(detector),
			    arena_format(&temp, "%s\n%s\n%" PRIu64 "\n%s", sandbox->gateway->name,
					 sandbox->id, sandbox->generation, topic));
	json_auto_t *body = body_of(tracker, detector, sandbox, sandbox->last, key,
				    arena_format(&temp, "%s %s.", sandbox->id, description),
				    json_array(), owned);

	finding_merge_add(tracker->dedup, &(struct finding){body, sandbox->last});
}

/*
 * Readers are never contained, or a sandbox could get others contained by writing where they read.
 */
static bool
is_read_only(const struct contact *contact)
{
	return contact->kind != CONTACT_DENIED && !contact_has_written(contact);
}

static bool
is_new_member(const struct contact *contact)
{
	return !contact->is_member || contact->was_read_only != is_read_only(contact);
}

bool
finding_has_changed(const struct tracker *tracker, const struct contact *contact)
{
	return is_new_member(contact) ||
	       contact->last > contact->dest->reported_at + tracker->config->window / 2;
}

/* Sorts by the events' own times, so that the order in which gateways are read does not matter. */
static int
compare_members(const void *left, const void *right)
{
	const struct contact *a = *(struct contact *const *)left;
	const struct contact *b = *(struct contact *const *)right;
	int order = is_read_only(a) - is_read_only(b);

	order = order ?: (a->first > b->first) - (a->first < b->first);
	order = order ?: strcmp(a->sandbox->gateway->name, b->sandbox->gateway->name);
	return order ?: strcmp(a->sandbox->id, b->sandbox->id);
}

void
finding_report_group(struct tracker *tracker, enum detector detector, struct contact **members,
		     uint32_t count, json_t *evidence, const char *format, ...)
{
	json_auto_t *owned = evidence;
	arena_auto_t temp = {0};
	struct destination *dest = members[0]->dest;
	bool has_quota = dest->reported_at != 0;
	va_list arguments;

	/* A new pattern is charged to all its members, and is reported if any has quota left. */
	for (uint32_t i = 0; dest->reported_at == 0 && i < count; i++)
		has_quota |= use_quota(tracker, detector, members[i]->sandbox);
	if (!has_quota) {
		tracker->counters->withheld++;
		return;
	}
	const char *scope =
		members[0]->kind == CONTACT_DENIED ? "" : members[0]->sandbox->group->name;
	const char *pattern = finding_key(&temp, correlator_detector_name(detector),
					  arena_format(&temp, "%s\n%s", scope, dest->name));
	json_auto_t *new_members = arena_require(json_array());
	json_auto_t *read_only = arena_require(json_array());
	json_t *related = arena_require(json_array());
	char date[TIME_TEXT_SIZE];
	uint64_t time = 0;

	qsort(members, count, sizeof(struct contact *), compare_members);
	for (uint32_t i = 0; i < count; i++) {
		if (i > 0)
			json_array_append_new(related, sandbox_json(members[i]->sandbox));
		if (is_new_member(members[i]))
			json_array_append_new(new_members, sandbox_json(members[i]->sandbox));
		if (is_read_only(members[i]))
			json_array_append_new(read_only, sandbox_json(members[i]->sandbox));
		members[i]->is_member = true;
		members[i]->was_read_only = is_read_only(members[i]);
		time = max_u64(time, members[i]->last);
	}
	va_start(arguments, format);
	const char *description = arena_vformat(&temp, format, arguments);

	va_end(arguments);
	/* The date lets a pattern that comes back another day open another incident. */
	const char *key = arena_format(&temp, "%s:%.10s", pattern, time_format(time, date));
	json_auto_t *body = body_of(tracker, detector, members[0]->sandbox, time, key,
				    arena_format(&temp, "%u sandboxes %s.", count, description),
				    related, owned);

	dest->reported_at = time;
	finding_merge_add(tracker->dedup,
			  &(struct finding){body, time, pattern, new_members, read_only});
}
