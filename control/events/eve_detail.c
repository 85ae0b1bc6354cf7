#include "events/eve_detail.h"

#include "events/bulletin.h"
#include "events/scan.h"

/* It makes a text less than 1.4 times as long, which the line has room for. */
static void
disguise_own_keys(struct line *line, char *start)
{
	static const char escape[] = "\\u0073";
	const size_t added = strlen(escape) - 1;

	while ((start = memmem(start, line->at - start, SCAN_OWN_KEY, strlen(SCAN_OWN_KEY)))) {
		start++;
		memmove(start + added, start, line->at - start);
		memcpy(start, escape, added + 1);
		line->at += added;
	}
}

static bool
write_member(struct line *line, const char *end, const char *key, json_t *value)
{
	json_t *member = json_pack("{sO}", key, value);
	size_t room = line->at < end ? end - line->at : 0;
	size_t length = json_dumpb(member, line->at, room, JSON_COMPACT | JSON_EMBED);

	json_decref(member);
	if (length == 0 || length > room)
		return false;
	line->at += length;
	line_put(line, ",");
	return true;
}

void
eve_detail_write(struct line *line, const char *key, const json_t *detail)
{
	line_open(line, key, "{");
	char *start = line->at;
	bool is_whole = true;
	const char *name;
	json_t *value;

	json_object_foreach((json_t *)detail, name, value)
		is_whole &= write_member(line, start + BULLETIN_DETAIL_MAX, name, value);
	disguise_own_keys(line, start);
	if (!is_whole)
		line_flag(line, "truncated", true);
	line_close(line, "}");
}
