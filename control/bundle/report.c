#include "bundle/report.h"

#include <inttypes.h>
#include <stdlib.h>

#include "config/reader.h"
#include "util/escape.h"
#include "util/time.h"

#define ROWS_MAX 50
#define COLUMNS_MAX 10
#define WIDTH_MAX 48

struct page {
	FILE *file;
	struct arena arena;
	const struct bundle_report *report;
	uint32_t gaps;
};

static const char *
show(struct page *page, const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);

	if (value == NULL || json_is_null(value))
		return "-";
	if (json_is_boolean(value))
		return json_is_true(value) ? "yes" : "no";
	if (json_is_string(value))
		return escape_text(&page->arena, json_string_value(value));
	char *text = arena_require(json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)));

	arena_adopt(&page->arena, text, free);
	return escape_text(&page->arena, text);
}

static void
put_heading(struct page *page, const char *heading)
{
	fprintf(page->file, "\n%s\n", heading);
	for (size_t i = strlen(heading); i > 0; i--)
		fputc('-', page->file);
	fputc('\n', page->file);
}

static void
put_fields(struct page *page, const json_t *object, const char *const *keys)
{
	for (; *keys != NULL; keys++) {
		const char *text = show(page, object, *keys);

		if (reader_index_of(text, WORDS("-", "[]", "{}")) < 0)
			fprintf(page->file, "  %-12s%s\n", *keys, text);
	}
}

/* Text that a sandbox chose goes in the last column, where it cannot pose as another. */
static void
put_table(struct page *page, const char *title, const json_t *rows, const char *const *keys,
	  size_t limit)
{
	size_t count = min_u64(json_array_size(rows), limit), widths[COLUMNS_MAX] = {0};

	fprintf(page->file, "\n%s:%s\n", title, count == 0 ? " none." : "");
	for (size_t c = 0; keys[c] != NULL && keys[c + 1] != NULL; c++) {
		widths[c] = strlen(keys[c]);
		for (size_t r = 0; r < count; r++)
			widths[c] = max_u64(widths[c],
					    strlen(show(page, json_array_get(rows, r), keys[c])));
	}
	for (size_t r = 0; count > 0 && r <= count; r++) {
		for (size_t c = 0; keys[c] != NULL; c++)
			fprintf(page->file, "  %-*s", (int)min_u64(widths[c], WIDTH_MAX),
				r == 0 ? keys[c]
				       : show(page, json_array_get(rows, r - 1), keys[c]));
		fputc('\n', page->file);
	}
	if (count < json_array_size(rows))
		fprintf(page->file, "  and %zu more, which the other files have\n",
			json_array_size(rows) - count);
}

static void
put_header(struct page *page)
{
	const json_t *incident = page->report->incident,
		     *related = json_object_get(incident, "related");

	fprintf(page->file, "Sallyport incident %s\n\n  %s\n\n", show(page, incident, "id"),
		show(page, incident, "summary"));
	put_fields(page, incident,
		   WORDS("gateway", "cause", "detector", "contained", "note", "status", "opened_at",
			 "closed_at"));
	fprintf(page->file, "  %-12s%s\n", "bundled_at", page->report->made);
	put_heading(page, "What the sandbox was");
	put_fields(page, incident, WORDS("sandbox", "generation", "policy", "addresses", "labels"));
	if (json_array_size(related) > 0)
		put_table(page, "Related sandboxes", related,
			  WORDS("generation", "gateway", "sandbox"), SIZE_MAX);
}

static void
put_tables(struct page *page)
{
	const json_t *incident = page->report->incident, *lists = page->report->lists;

	put_heading(page, "What it tried");
	put_table(page, "Violations that led to this incident",
		  json_object_get(incident, "violations"),
		  WORDS("reason", "address", "port", "name", "request"), SIZE_MAX);
	put_table(page, "Denials, most frequent first", json_object_get(lists, "denials"),
		  WORDS("count", "verdict", "reason", "proto", "address", "port", "name"),
		  ROWS_MAX);
	put_heading(page, "What crossed");
	put_table(page, "Lookups and hellos that were forwarded", json_object_get(lists, "names"),
		  WORDS("count", "type", "detail", "name"), ROWS_MAX);
	put_table(page, "Flows, largest first", json_object_get(lists, "flows"),
		  WORDS("count", "up", "down", "verdict", "proto", "app_proto", "address", "port",
			"name"),
		  ROWS_MAX);
	fputs("\nUp and down are bytes of whole frames. A denied flow shows what crossed before "
	      "it\n"
	      "was cut, such as TCP's handshake.\n",
	      page->file);

	put_heading(page, "What it requested");
	put_table(page, "Requests, largest first", json_object_get(lists, "requests"),
		  WORDS("count", "verdict", "writes", "request_bytes", "response_bytes",
			"credential", "method", "name", "path"),
		  ROWS_MAX);
	put_table(page, "Model calls", json_object_get(lists, "models"),
		  WORDS("count", "input_tokens", "output_tokens", "spend", "credential", "model"),
		  ROWS_MAX);
	fputs("\nOnly inspected and plain HTTP requests are seen. Allowed reads are merged, "
	      "whatever\n"
	      "their paths. A credential is shown by its name, and no file here has its secret.\n",
	      page->file);

	put_heading(page, "What was done");
	put_table(page, "Timeline", json_object_get(incident, "timeline"),
		  WORDS("at", "kind", "by", "text"), SIZE_MAX);
	put_table(page, "Hooks, whose output is in incident.json",
		  json_object_get(incident, "hooks"),
		  WORDS("name", "status", "attempts", "code", "finished_at", "error"), SIZE_MAX);
	put_table(page, "Changes to the sandbox, and access to its evidence",
		  json_object_get(lists, "changes"), WORDS("at", "action", "cause", "by"),
		  ROWS_MAX);
}

static void
put_contents(struct page *page)
{
	const struct bundle_totals *totals = &page->report->totals;
	const json_t *policy = json_object_get(page->report->definitions, "policy");
	const json_t *capture = json_object_get(policy, "capture");
	char since[TIME_TEXT_SIZE], until[TIME_TEXT_SIZE];

	put_heading(page, "Evidence");
	fprintf(page->file, "  events.jsonl    %" PRIu64 " events", totals->events);
	if (totals->events > 0)
		fprintf(page->file, ", from %s to %s", time_format(totals->since, since),
			time_format(totals->until, until));
	fprintf(page->file, "\n  packets.pcapng  %" PRIu64 " packets, under %s%s\n",
		page->report->packets.packets,
		json_is_object(capture) ? "the policy's capture scope, "
					: "the gateway's capture scope",
		json_is_object(capture) ? show(page, capture, "scope") : "");
	fputs("\nThe scope `openings` keeps denied packets, and each flow's first 16 KiB and its "
	      "close.\n"
	      "Only `all` keeps every packet. Related sandboxes on this gateway have their "
	      "packets\n"
	      "here, but not their events. Of an inspected connection these are the packets "
	      "between\n"
	      "the sandbox and the proxy. Its `http` events say which requests went on.\n",
	      page->file);
}

static void
put_gap(struct page *page, bool is_there, const char *text)
{
	if (is_there)
		fprintf(page->file, "  - %s\n", text);
	page->gaps += is_there;
}

static void
put_event_gaps(struct page *page)
{
	const struct bundle_report *report = page->report;
	const json_t *entry;
	size_t i;

	put_gap(page, report->totals.registration == REGISTRATION_NONE,
		"The sandbox's registration is not among the events, so its earliest are gone.");
	put_gap(page, report->totals.registration == REGISTRATION_INCOMPLETE,
		"The journal was full, and removed some of the sandbox's earlier events.");
	put_gap(page, report->lost_events_meanwhile,
		"The journal removed events while they were being read, so some may be missing.");
	json_array_foreach(json_object_get(report->incident, "timeline"), i, entry) {
		put_gap(page,
			reader_index_of(show(page, entry, "kind"), WORDS("evidence", "restart")) >=
				0,
			arena_format(&page->arena, "At %s: %s", show(page, entry, "at"),
				     show(page, entry, "text")));
	}
	put_gap(page, report->totals.summed > 0,
		arena_format(&page->arena,
			     "%" PRIu64 " denials came too fast to be recorded with a destination.",
			     report->totals.summed));
	put_gap(page, report->lacks_open_flows, "Not all open flows could be listed.");
	put_gap(page, report->totals.is_truncated,
		"There is too much to add up, so the tables above count less than events.jsonl "
		"has.");
}

static void
put_gaps(struct page *page)
{
	const struct bundle_report *report = page->report;
	char text[LOSS_TEXT_SIZE];

	put_heading(page, "Losses and gaps");
	put_event_gaps(page);
	for (const struct loss *loss = report->packets.losses;
	     loss < report->packets.losses + LOSS_CAUSE_COUNT; loss++) {
		if (loss->packets > 0)
			put_gap(page, true,
				arena_format(&page->arena, "Capture %s.",
					     loss_describe(loss, text)));
	}
	put_gap(page, report->forfeited_upload + report->forfeited_download > 0,
		arena_format(
			&page->arena,
			"Crashes forfeited %" PRIu64 " bytes of its upload budgets and %" PRIu64
			" of its download\n    budgets. They count towards its limits, and are not "
			"known to have crossed.",
			report->forfeited_upload, report->forfeited_download));
	put_gap(page, report->packets.packets == 0,
		"There are no packets: the sandbox sent none, the scope was `none`, or all are "
		"gone.");
	put_gap(page, !json_is_object(json_object_get(report->definitions, "sandbox")),
		"The sandbox had gone before the incident opened, so its definition and its "
		"policy's\n"
		"    are not known.");
	put_gap(page, json_is_false(json_object_get(report->incident, "hooks_finished")),
		"Hooks had yet to finish.");
	if (page->gaps == 0)
		fputs("  None is known.\n", page->file);
	fputs("\nIf the gateway was ever killed, its last second of events and packets, and the "
	      "totals\n"
	      "of the flows that were open then, may be missing without being counted here.\n",
	      page->file);
}

void
bundle_report_write(FILE *file, const struct bundle_report *report)
{
	struct page page = {file, .report = report};

	put_header(&page);
	put_tables(&page);
	put_contents(&page);
	put_gaps(&page);
	arena_free(&page.arena);
}
