#include "respond/advice/suggestion.h"

#include <inttypes.h>

#include "config/quantity.h"
#include "config/transcript.h"

#define HEADROOM 4
#define FLOW_UPLOAD_MIN 100000
#define TOTAL_UPLOAD_MIN 1000000
#define LOOKUPS_MIN 100

/* HEADROOM times what was seen, up to the next 1, 2 or 5 with zeros after it. */
static uint64_t
with_headroom(uint64_t seen, uint64_t floor)
{
	uint64_t wanted = least(seen, QUANTITY_SIZE_MAX / HEADROOM) * HEADROOM;

	for (uint64_t scale = floor;; scale *= 10)
		for (const char *digit = "\1\2\5"; *digit != 0; digit++)
			if (scale * *digit >= wanted)
				return scale * *digit;
}

static json_t *
size_limit(uint64_t seen, uint64_t floor, const char *whose)
{
	uint64_t size = with_headroom(seen, floor) / 1000;
	const char *const *unit = WORDS("kB", "MB", "GB");

	for (; size % 1000 == 0 && unit[1] != NULL; unit++)
		size /= 1000;
	return json_pack("{s:o,s:o}", "rule", json_sprintf("%" PRIu64 "%s", size, *unit), "note",
			 json_sprintf("at least %d times the %" PRIu64 " bytes of the busiest %s",
				      HEADROOM, seen, whose));
}

static json_t *
propose_limits(const struct suggestion *suggestion)
{
	const struct needs *needs = &suggestion->needs;
	size_t folded = suggestion->proposal.folded;
	json_t *limits = json_pack("{s:o,s:o}", "flow_upload",
				   size_limit(needs->most_by_flow, FLOW_UPLOAD_MIN, "connection"),
				   "total_upload",
				   size_limit(needs->most_by_sandbox, TOTAL_UPLOAD_MIN, "sandbox"));

	if (folded > 0)
		json_object_set_new(
			limits, "lookups",
			json_pack("{s:I,s:o}", "rule",
				  (json_int_t)with_headroom(folded, LOOKUPS_MIN), "note",
				  json_sprintf("at least %d times the %zu names under wildcards",
					       HEADROOM, folded)));
	return limits;
}

static json_t *
rules_of(const json_t *entries)
{
	json_t *rules = json_array();

	for (size_t i = 0; i < json_array_size(entries); i++)
		json_array_append(rules, json_object_get(json_array_get(entries, i), "rule"));
	return rules;
}

static json_t *
body_of(const struct suggestion *suggestion)
{
	json_t *limits = json_object(), *limit;
	const char *key;

	json_object_foreach(suggestion->limits, key, limit)
		json_object_set(limits, key, json_object_get(limit, "rule"));
	return json_pack("{s:s,s:o,s:o,s:o,s:{s:i}}", "mode", "enforce", "allow",
			 rules_of(suggestion->proposal.allow), "ignore",
			 rules_of(suggestion->proposal.ignore), "limits", limits, "contain",
			 "violations", 1);
}

static bool
compile(struct suggestion *suggestion, struct reader *reader)
{
	json_decref(suggestion->body);
	suggestion->body = body_of(suggestion);
	reader->rule_count = 0;
	draft_read(suggestion->draft, reader, transcript_read(reader, suggestion->body), "draft");
	return reader->errors.count == 0;
}

void
suggestion_start(struct suggestion *suggestion, struct draft *draft)
{
	struct needs *needs = &suggestion->needs;

	*suggestion = (struct suggestion){
		.trail = {&needs->memory, draft->site, .take = needs_take, .context = needs},
		.draft = draft,
		.proposal = {needs, {&draft->arena}, json_array(), json_array()},
	};
	needs_start(needs, draft->site);
}

bool
suggestion_conclude(struct suggestion *suggestion, struct reader *reader)
{
	proposal_allow(&suggestion->proposal);
	suggestion->limits = propose_limits(suggestion);
	if (!compile(suggestion, reader))
		return false;
	proposal_ignore(&suggestion->proposal, suggestion->draft);
	return compile(suggestion, reader);
}

void
suggestion_free(struct suggestion *suggestion)
{
	json_decref(suggestion->body);
	json_decref(suggestion->limits);
	json_decref(suggestion->proposal.allow);
	json_decref(suggestion->proposal.ignore);
	reader_finish(&suggestion->proposal.reader);
	trail_free(&suggestion->trail);
	needs_free(&suggestion->needs);
}
