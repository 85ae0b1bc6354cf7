/*
 * One connection through the proxy, with the input as its client, its server and its worker. An
 * input is steps, each a byte from `enum step`, a length of one byte, and that many bytes.
 * proxy_seeds.py writes them too.
 */
#include <stdlib.h>

#include "../../unit/proxy/fixture.h"
#include "../target.h"
#include "proto/http.h"
#include "proxy/http/http1.h"
#include "proxy/http/http2.h"
#include "proxy/scheduler.h"

#define QUESTIONS_MAX 16
#define REPEATS 600 /* enough to fill every buffer */

enum step {
	STEP_CLIENT,
	STEP_SERVER,
	STEP_CLIENT_REPEATS,
	STEP_SERVER_REPEATS,
	STEP_VERDICT, /* on the oldest question: action, body format, flags, max_size */
	STEP_STALL, /* a bit for each peer that stops reading */
	STEP_END, /* which peer, and how */
	STEP_COUNT,
};

struct run {
	struct fixture_connection *ends;
	bool is_http2;
	struct proxy_message questions[QUESTIONS_MAX];
	size_t question_count;
	size_t heads;
	size_t dones;
	size_t releases; /* verdicts that let a request go */
	bool may_show_secret;
};

static bool
contains(struct span bytes, const char *text)
{
	return bytes.length > 0 && memmem(bytes.data, bytes.length, text, strlen(text));
}

/* A match that begins in the length of a WebSocket frame is the server's framing, and no echo. */
static bool
shows_secret(struct span bytes)
{
	const size_t size = strlen(FIXTURE_SECRET);

	for (size_t at = 1; at + size <= bytes.length; at++) {
		uint8_t before = bytes.data[at - 1];

		if (((before & 0x70) != 0 || before == '\n') && before != 126 &&
		    memcmp(bytes.data + at, FIXTURE_SECRET, size) == 0)
			return true;
	}
	return false;
}

static void
take_messages(struct run *run)
{
	struct fixture_message taken;

	while (fixture_take_message(&taken)) {
		const struct proxy_message *message = &taken.message;

		run->heads += message->type == PROXY_HEAD;
		run->dones += message->type == PROXY_DONE;
		REQUIRE(run->dones <= run->heads);
		if ((message->type == PROXY_HEAD || message->type == PROXY_BODY) &&
		    run->question_count < QUESTIONS_MAX)
			run->questions[run->question_count++] = *message;
		for (int i = 0; i < PROXY_TEXT_COUNT; i++)
			REQUIRE(run->may_show_secret || !contains(taken.texts[i], FIXTURE_SECRET));
	}
}

static void
give_verdict(struct run *run, struct cursor choices)
{
	struct proxy_verdict verdict = {.status = 403, .reason = REASON_PATH_DENIED};

	verdict.action = cursor_u8(&choices) % (PROXY_FORWARD + 1);
	verdict.body_format = cursor_u8(&choices) % BODY_FORMAT_COUNT;
	uint8_t flags = cursor_u8(&choices);

	verdict.max_size = cursor_u8(&choices) ?: UINT64_MAX;
	verdict.max_output = 100;
	verdict.blanks_all = flags & 2;
	verdict.is_monitored = flags & 4;
	verdict.removes_keys = flags & 8;
	verdict.is_budgeted = flags & 16;
	verdict.records_headers = verdict.records_body = flags & 32;
	verdict.reveals = flags & 64;
	if (run->question_count == 0)
		return;
	struct proxy_message question = run->questions[0];

	memmove(run->questions, run->questions + 1, --run->question_count * sizeof(question));
	if (verdict.action == PROXY_FORWARD ||
	    (verdict.action == PROXY_READ_BODY && verdict.is_monitored)) {
		run->releases++;
		run->may_show_secret |= !(flags & 3);
	}
	fixture_answer(&question, verdict, flags & 1 ? "key" : "");
}

static void
take_step(struct run *run, enum step step, struct span bytes)
{
	struct peer *peers[] = {&run->ends->client, &run->ends->server};
	struct cursor choices = cursor_over(bytes);

	if (step == STEP_VERDICT) {
		give_verdict(run, choices);
	} else if (step == STEP_STALL) {
		uint8_t bits = cursor_u8(&choices);

		peers[0]->is_stalled = bits & 1;
		peers[1]->is_stalled = bits & 2;
	} else if (step == STEP_END) {
		struct peer *peer = peers[cursor_u8(&choices) % 2];

		peer->end = peer->end ?: (enum leg_end)(cursor_u8(&choices) % (LEG_RESET + 1));
	} else {
		for (int i = 0; i < (step >= STEP_CLIENT_REPEATS ? REPEATS : 1); i++)
			buffer_append(&peers[step % 2]->unsent, bytes);
		/* A client may be shown what it has sent itself. */
		run->may_show_secret |= step % 2 == 0 && contains(bytes, "real");
	}
	fixture_run();
	take_messages(run);
}

static size_t
progress(const struct run *run)
{
	const struct fixture_connection *ends = run->ends;

	return ends->client.received.length + ends->server.received.length + run->heads +
	       run->dones + run->question_count - ends->client.unsent.length -
	       ends->server.unsent.length + !ends->connection;
}

/* A connection that has stopped has nothing left that it could do. */
static void
check_for_lost_wake_up(struct run *run)
{
	size_t before = progress(run);

	if (!run->ends->connection)
		return;
	scheduler_wake(run->ends->connection);
	fixture_run();
	take_messages(run);
	REQUIRE(progress(run) == before);
}

static size_t
count_http2_requests(struct span sent)
{
	struct cursor at = cursor_over(sent);
	uint32_t last = 0;
	size_t count = 0;

	cursor_take(&at, strlen("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"));
	while (at.rest.length > 0) {
		size_t length = cursor_number(&at, 3);
		uint8_t type = cursor_u16(&at) >> 8;
		uint32_t stream = cursor_u32(&at);

		cursor_take(&at, length);
		count += type == 1 && stream > last;
		last = type == 1 ? max_u64(last, stream) : last;
	}
	return count;
}

/* Each request that the server got must satisfy the strict parser, as far as it goes. */
static size_t
count_http1_requests(struct span sent)
{
	size_t count = 0;

	for (; sent.length > 0; count++) {
		struct http_request request;
		uint32_t scanned = 0;

		REQUIRE(http_scan_request(&scanned, sent) == PARSE_DONE ||
			sent.length >= HTTP_HEAD_MAX);
		if (scanned >= HTTP_HEAD_MAX)
			return count + 1;
		REQUIRE(http_parse_request(span_first(sent, scanned), &request) == PARSE_DONE);
		sent = span_after(sent, scanned);
		if (request.websocket)
			return count + 1;
		while (sent.length > 0 &&
		       (request.body.content > 0 || http_body_has_framing(&request.body))) {
			size_t taken = min_u64(request.body.content, sent.length);

			request.body.content -= taken;
			if (taken == 0 &&
			    http_body_parse_framing(&request.body, sent, &taken) != PARSE_DONE) {
				REQUIRE(request.body.trailers_length > HTTP_BODY_TRAILERS_MAX);
				return count + 1;
			}
			sent = span_after(sent, taken);
		}
	}
	return count;
}

static void
run_connection(struct span input, const struct http_version *version)
{
	static bool is_started;

	if (!is_started) {
		fixture_start();
		atexit(fixture_stop);
		is_started = true;
	}
	struct run run = {fixture_connect(1, version), version == &http2_version};

	for (struct cursor at = cursor_over(input); at.rest.length > 0 && run.ends->connection;) {
		enum step step = cursor_u8(&at) % STEP_COUNT;

		take_step(&run, step, cursor_sized(&at, 1));
		check_for_lost_wake_up(&run);
	}
	struct span sent = buffer_bytes(&run.ends->server.received);

	REQUIRE((run.is_http2 ? count_http2_requests : count_http1_requests)(sent) <= run.releases);
	REQUIRE(run.may_show_secret || !shows_secret(buffer_bytes(&run.ends->client.received)));
	fixture_close_all();
	take_messages(&run);
	REQUIRE(run.dones == run.heads);
}

TARGET(proxy_http1)
{
	run_connection(input, &http1_version);
}

TARGET(proxy_http2)
{
	run_connection(input, &http2_version);
}
