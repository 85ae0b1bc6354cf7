/*
 * Fuzzes what the proxy reads for keys and secrets, WebSocket's frames, and the bodies of GraphQL
 * and LFS requests.
 */
#include "proto/http_syntax.h"
#include "proxy/body/graphql.h"
#include "proxy/body/lfs.h"
#include "proxy/credential/blanker.h"
#include "proxy/credential/keys.h"
#include "proxy/credential/secret_forms.h"
#include "proxy/http/websocket_frame.h"
#include "target.h"

#define HOST "api.example.com"
#define SECRET "41b/c+secret"

static const struct proxy_settings *
settings(void)
{
	static const char *const hosts[] = {HOST};
	static struct proxy_credential credential = {
		.name = "key", .header = "x-pass", .hosts = hosts, .host_count = 1};
	static struct proxy_settings made = {.credentials = &credential, .credential_count = 1};

	if (!credential.forms)
		credential.forms = secret_forms_create(&made.arena, SECRET, "user");
	return &made;
}

/* Takes a line for the target, and lines of "name:value" up to an empty one. */
static struct http_head
take_head(struct span *input)
{
	struct http_head head = {.method = span_of_text("GET")};
	struct span line, name;

	http_syntax_split(input, '\n', &head.target);
	while (http_syntax_split(input, '\n', &line) && line.length > 0) {
		http_syntax_split(&line, ':', &name);
		http_head_append(&head, name, (struct span){target_copy(line), line.length});
	}
	return head;
}

TARGET(keys)
{
	struct http_head head = take_head(&input);
	struct http_head recorded = {.target = keys_recordable_target(&head)};
	struct buffer lines = {0};

	REQUIRE(keys_find(&recorded, settings(), HOST) == 0);
	keys_recordable_fields(&head, settings(), HOST, &lines);
	keys_remove_placeholders(&head, settings(), HOST);
	REQUIRE(!(keys_find(&head, settings(), HOST) & REQUEST_HAS_PLACEHOLDER));
	keys_remove_all(&head, settings(), HOST);
	REQUIRE(keys_find(&head, settings(), HOST) == 0);
	buffer_free(&lines);
	http_head_free(&head);
}

/* The input is a request's head, a response's head whose first line is its status, and a body. */
TARGET(blanker)
{
	struct blanker *blanker = blanker_create(settings(), HOST, span_of_text("key"));
	struct http_head request = take_head(&input), response = take_head(&input);
	struct buffer whole = {0}, streamed = {0};
	size_t step = 1 + request.target.length;
	uint64_t status = 200, length;

	http_syntax_decimal(response.target, 600, &status);
	response.status = status;
	blanker_prepare_request(blanker, &request);

	const char *error = blanker_read_head(blanker, &response);

	for (struct span rest = input, piece; !error && rest.length > 0;
	     rest = span_after(rest, piece.length)) {
		piece = span_first(rest, min_u64(rest.length, step));
		error = blanker_feed(blanker, piece, &streamed);
	}
	error = error ?: blanker_finish(blanker, &streamed);

	blanker_copy(blanker, input, &whole);
	REQUIRE(whole.length == input.length);
	REQUIRE(whole.length == 0 || !memmem(whole.memory, whole.length, SECRET, strlen(SECRET)));
	if (!error && !http_head_find(&response, "content-type")) {
		if (!http_head_find(&response, "content-range"))
			REQUIRE(input.length > 4 * KIB ||
				span_equal(buffer_bytes(&streamed), buffer_bytes(&whole)));
		else if (streamed.length != input.length)
			REQUIRE(http_syntax_decimal(http_head_value(&response, "content-length"),
						    UINT64_MAX, &length) &&
				length == streamed.length);
	}
	buffer_free(&whole);
	buffer_free(&streamed);
	http_head_free(&request);
	http_head_free(&response);
	blanker_free(blanker);
}

/* Appends each whole frame as the writer writes it. False if the stream is broken. */
static bool
rewrite_frames(struct span stream, size_t step, struct buffer *out)
{
	struct websocket_reader reader = {stream.length > 1 && stream.data[1] & 0x80, true};
	enum websocket_event event = WEBSOCKET_NEEDS_MORE;
	struct buffer unmasked = {0};

	while (stream.length > 0 && event != WEBSOCKET_BROKEN) {
		struct span piece = span_first(stream, min_u64(stream.length, step)), payload;

		stream = span_after(stream, piece.length);
		while ((event = websocket_read(&reader, &piece, &payload)) >= WEBSOCKET_HEADER) {
			if (event == WEBSOCKET_PAYLOAD)
				websocket_unmask(&reader, payload, &unmasked);
			if (reader.left > 0)
				continue;
			websocket_write_frame(&reader.frame, buffer_bytes(&unmasked), out);
			buffer_free(&unmasked);
		}
	}
	buffer_free(&unmasked);
	return event != WEBSOCKET_BROKEN;
}

/* A frame that is accepted can be written in only one way. */
TARGET(websocket)
{
	struct buffer whole = {0}, cut = {0};

	REQUIRE(rewrite_frames(input, SIZE_MAX, &whole) == rewrite_frames(input, 3, &cut));
	REQUIRE(span_equal(buffer_bytes(&whole), buffer_bytes(&cut)));
	REQUIRE(whole.length <= input.length &&
		span_equal(buffer_bytes(&whole), span_first(input, whole.length)));
	buffer_free(&whole);
	buffer_free(&cut);
}

TARGET(graphql_lfs)
{
	struct http_head head = take_head(&input);
	struct buffer longer = {0};
	bool writes;

	lfs_read_batch(&head, input, &writes);

	/* No text that passes for a read can swallow a mutation on the line after it. */
	if (!graphql_read_request(&head, input, &writes) && !writes &&
	    span_equal(http_head_value(&head, "content-type"),
		       span_of_text("application/graphql"))) {
		buffer_append(&longer, input);
		buffer_append_text(&longer, "\nmutation { a }");
		REQUIRE(graphql_read_request(&head, buffer_bytes(&longer), &writes) || writes);
	}
	buffer_free(&longer);
	http_head_free(&head);
}
