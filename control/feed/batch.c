#include "feed/batch.h"

#include <inttypes.h>

#define POSITIONS "sallyport:positions"
#define BYTES_ENOUGH MIB
#define HEAD_WORDS 9

/*
 * MULTI would go on after a failed XADD, and cannot look at the stream first. A script stops there.
 *
 * The hash's field `mark` remembers how far the stream had grown. A stream that is behind it was
 * deleted, whoever has made it anew, and then no gateway's position holds. The first HSET changes
 * nothing: it fails before any event is added if the last one would fail.
 */
static const char script[] =
	"local stream, positions = KEYS[1], KEYS[2]\n"
	"local gateway, expected, last, length = ARGV[1], ARGV[2], ARGV[3], ARGV[4]\n"
	"local function mark()\n"
	"  if redis.call('EXISTS', stream) == 0 then return 0 end\n"
	"  local list, info = redis.call('XINFO', 'STREAM', stream), {}\n"
	"  for i = 1, #list, 2 do info[list[i]] = list[i + 1] end\n"
	"  return info['entries-added'] or tonumber(info['last-generated-id']:match('%d+'))\n"
	"end\n"
	"if mark() < (tonumber(redis.call('HGET', positions, 'mark')) or 0) then\n"
	"  redis.call('DEL', positions)\n"
	"end\n"
	"local position = tonumber(redis.call('HGET', positions, gateway)) or 0\n"
	"if #ARGV == 4 or position ~= tonumber(expected) then return position end\n"
	"redis.call('HSET', positions, gateway, expected)\n"
	"for i = 5, #ARGV do\n"
	"  redis.call('XADD', stream, 'MAXLEN', '~', length, '*', 'eve', ARGV[i])\n"
	"end\n"
	"redis.call('HSET', positions, gateway, last, 'mark', mark())\n"
	"return tonumber(last)\n";

void
batch_gather(struct batch *batch, struct tail *tail, uint64_t patience)
{
	while (batch->count < BATCH_EVENTS_MAX && batch->bytes < BYTES_ENOUGH) {
		struct place place;
		struct span line = tail_next(tail, batch->count == 0 ? patience : 0, &place);

		if (line.length == 0)
			return;
		char *text = arena_array(&batch->arena, line.length + 1, 1);

		batch->events[batch->count++] = memcpy(text, line.data, line.length);
		batch->bytes += line.length;
		batch->last_seq = place.seq;
	}
}

void
batch_clear(struct batch *batch)
{
	arena_free(&batch->arena);
	*batch = (struct batch){0};
}

bool
batch_send(const struct batch *batch, struct link *link, const struct batch_terms *terms,
	   uint64_t *position, struct fault *fault)
{
	struct arena brief = {0};
	const char *words[HEAD_WORDS + BATCH_EVENTS_MAX] = {
		"EVAL",
		script,
		"2",
		BATCH_STREAM,
		POSITIONS,
		arena_format(&brief, "%s/%" PRIu64, terms->gateway, terms->epoch),
		arena_format(&brief, "%" PRIu64, terms->position),
		arena_format(&brief, "%" PRIu64, batch->last_seq),
		arena_format(&brief, "%" PRIu64, terms->max_length),
	};

	memcpy(words + HEAD_WORDS, batch->events, batch->count * sizeof(*words));
	redisReply *reply = link_call(link, HEAD_WORDS + (int)batch->count, words, fault);
	bool good = reply != NULL && reply->type == REDIS_REPLY_INTEGER && reply->integer >= 0;

	if (good)
		*position = (uint64_t)reply->integer;
	freeReplyObject(reply);
	arena_free(&brief);
	return good || fault_set(fault, "its answer is no position; delete " POSITIONS);
}
