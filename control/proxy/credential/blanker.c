#include "proxy/credential/blanker.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "proto/http_syntax.h"
#include "proxy/credential/message_stream.h"
#include "proxy/credential/range.h"
#include "proxy/credential/secret_forms.h"
#include "proxy/http/content_type.h"
#include "proxy/http/status.h"

struct blanker {
	struct range range;
	struct message_stream messages;
	bool is_head_request;
	bool has_stated_length;

	/*
	 * The bytes that are held back, as they came and as they will go. The first are searched
	 * again with the next bytes, and the second keep the blanks of a secret whose start has
	 * gone.
	 */
	struct buffer original;
	struct buffer blanked;
	uint64_t released; /* of the body, before a range is trimmed */
	size_t reach;

	uint32_t count;
	const struct secret_forms **secrets;
};

/* The headers that offer or name a body's compression, in HTTP, gRPC and Connect. */
static const struct {
	const char *offer;
	const char *choice;
} codings[] = {
	{"accept-encoding", "content-encoding"},
	{"grpc-accept-encoding", "grpc-encoding"},
	{"connect-accept-encoding", "connect-content-encoding"},
};

struct blanker *
blanker_create(const struct proxy_settings *settings, const char *host, struct span name)
{
	struct blanker *blanker = arena_require(calloc(1, sizeof(*blanker)));

	/* During a reload two credentials may have one name. */
	for (uint32_t i = 0; i < settings->credential_count; i++) {
		const struct proxy_credential *credential = &settings->credentials[i];

		if ((name.length > 0 && !span_equal(name, span_of_text(credential->name))) ||
		    !proxy_credential_is_for(credential, host))
			continue;
		blanker->secrets = arena_require(reallocarray(blanker->secrets, blanker->count + 1,
							      sizeof(*blanker->secrets)));
		blanker->secrets[blanker->count++] = credential->forms;
		blanker->reach = max_u64(blanker->reach, secret_forms_reach(credential->forms));
	}
	blanker->range.margin = blanker->reach;
	if (blanker->count > 0 || name.length == 0)
		return blanker;
	blanker_free(blanker);
	return NULL;
}

void
blanker_free(struct blanker *blanker)
{
	if (!blanker)
		return;
	buffer_free(&blanker->original);
	buffer_free(&blanker->blanked);
	free(blanker->secrets);
	free(blanker);
}

bool
blanker_refuses_method(struct span method)
{
	return http_syntax_is(method, "trace") || http_syntax_is(method, "track");
}

void
blanker_prepare_request(struct blanker *blanker, struct http_head *request)
{
	blanker->is_head_request = span_equal(request->method, span_of_text("HEAD"));

	/* A request without Accept-Encoding accepts any coding (RFC 9110 section 12.5.3). */
	for (size_t i = 0; i < COUNT_OF(codings); i++)
		if (i == 0 || http_head_find(request, codings[i].offer))
			http_head_set(request, codings[i].offer, span_of_text("identity"));
	http_head_remove(request, "sec-websocket-extensions");
	http_head_remove(request, "accept-charset");
	http_head_remove(request, "a-im"); /* deltas and their compression (RFC 3229) */
	range_widen(&blanker->range, request);
}

static bool
blank(const struct blanker *blanker, struct span text, uint8_t *copy)
{
	bool found = false;

	for (uint32_t i = 0; i < blanker->count; i++)
		found |= secret_forms_blank(blanker->secrets[i], text, copy);
	return found;
}

void
blanker_copy(const struct blanker *blanker, struct span bytes, struct buffer *out)
{
	if (bytes.length == 0)
		return;

	uint8_t *copy = buffer_reserve(out, bytes.length);

	buffer_append(out, bytes);
	blank(blanker, bytes, copy);
}

static void
blank_in_head(const struct blanker *blanker, struct http_head *head, struct span *text,
	      struct buffer *scratch)
{
	uint8_t *copy = buffer_reserve(scratch, text->length);

	bytes_put(copy, text->data, text->length);
	if (blank(blanker, *text, copy))
		*text = http_head_copy(head, (struct span){copy, text->length});
}

static void
blank_head(const struct blanker *blanker, struct http_head *head)
{
	struct buffer scratch = {0};

	blank_in_head(blanker, head, &head->phrase, &scratch);
	for (uint32_t i = 0; i < head->field_count; i++) {
		blank_in_head(blanker, head, &head->fields[i].name, &scratch);
		blank_in_head(blanker, head, &head->fields[i].value, &scratch);
	}
	buffer_free(&scratch);
}

static bool
is_identity(struct span codings_list)
{
	for (struct span coding; http_syntax_next_member(&codings_list, &coding);)
		if (!http_syntax_is(coding, "identity"))
			return false;
	return true;
}

static bool
all_values(const struct http_head *head, const char *name, bool (*is_good)(struct span value))
{
	for (const struct http_field *field = http_head_find(head, name); field;
	     field = http_head_find_next(head, field))
		if (!is_good(field->value))
			return false;
	return true;
}

static const char *
check_body_is_readable(const struct http_head *response)
{
	/* gRPC compresses each message or not, and says which in its prefix. */
	bool has_flags = message_framing_of(http_head_value(response, "content-type")) ==
			 MESSAGE_FRAMING_GRPC;

	for (size_t i = 0; i < (has_flags ? 1 : COUNT_OF(codings)); i++)
		if (!all_values(response, codings[i].choice, is_identity))
			return "The server compressed its response although it was asked not to, "
			       "so the response cannot be checked for secrets.";
	if (!all_values(response, "content-type", content_type_keeps_ascii))
		return "The response is in a character set that cannot be checked for secrets.";
	return NULL;
}

const char *
blanker_read_head(struct blanker *blanker, struct http_head *response)
{
	uint16_t status = response->status;
	const char *error = NULL;

	if (status == STATUS_SWITCHING_PROTOCOLS &&
	    http_head_value(response, "sec-websocket-extensions").length > 0)
		return "The server chose a WebSocket extension that it was not offered, so its "
		       "messages cannot be checked for secrets.";
	if (status >= STATUS_OK) {
		bool has_body = !blanker->is_head_request && status != STATUS_NO_CONTENT &&
				status != STATUS_NOT_MODIFIED &&
				!http_syntax_is(http_head_value(response, "content-length"), "0");

		blanker->has_stated_length = http_head_find(response, "content-length");
		error = (has_body ? check_body_is_readable(response) : NULL)
				?: range_trim(&blanker->range, response);
		blanker->messages.framing =
			message_framing_of(http_head_value(response, "content-type"));
	}
	blank_head(blanker, response);
	return error;
}

void
blanker_read_trailers(struct blanker *blanker, struct http_head *trailers)
{
	if (blanker->range.is_trimmed)
		range_remove_checksums(trailers);
	blank_head(blanker, trailers);
}

size_t
blanker_held(const struct blanker *blanker)
{
	return blanker->blanked.length;
}

/* Of the next `bytes` of a body, the ones that the client asked for. */
static struct span
trim(const struct blanker *blanker, struct span bytes)
{
	const struct range *range = &blanker->range;
	uint64_t at = blanker->released, end = range->skipped + range->kept;

	if (!range->is_trimmed)
		return bytes;
	bytes.length = min_u64(bytes.length, end - min_u64(end, at));
	return span_after(bytes,
			  min_u64(bytes.length, range->skipped - min_u64(range->skipped, at)));
}

/*
 * Searches `text`, which is the bytes that were held and then the new ones, and lets all but the
 * last `kept` go.
 */
static void
release(struct blanker *blanker, struct span text, size_t kept, struct buffer *out)
{
	struct span earlier = buffer_bytes(&blanker->blanked),
		    fresh = span_after(text, earlier.length);
	size_t count = text.length - kept;

	if (count == 0) {
		buffer_append(&blanker->blanked, fresh);
		return;
	}
	uint8_t *copy = buffer_reserve(out, text.length);
	struct span wanted = trim(blanker, (struct span){copy, count});

	bytes_put(bytes_put(copy, earlier.data, earlier.length), fresh.data, fresh.length);
	blank(blanker, text, copy);
	buffer_free(&blanker->blanked);
	buffer_append(&blanker->blanked, (struct span){copy + count, kept});

	if (wanted.data != copy)
		memmove(copy, wanted.data, wanted.length);
	out->length += wanted.length;
	blanker->released += count;
}

/* How many bytes at the end of `text` must wait for the next ones. */
static size_t
count_waiting(const struct blanker *blanker, struct span text)
{
	size_t count = 0;

	if (message_stream_is_between_messages(&blanker->messages) && !blanker->has_stated_length &&
	    !blanker->range.is_trimmed)
		return 0;
	for (uint32_t i = 0; i < blanker->count; i++)
		count = max_u64(count, secret_forms_open_run(blanker->secrets[i], text,
							     blanker_held(blanker)));
	/* A long run goes in blocks, so that tiny chunks do not have it searched over and over. */
	return count >= 2 * blanker->reach ? blanker->reach : count;
}

const char *
blanker_feed(struct blanker *blanker, struct span bytes, struct buffer *out)
{
	struct buffer *original = &blanker->original;

	if (!message_stream_read(&blanker->messages, bytes))
		return "The server sent a compressed or malformed message, which cannot be checked "
		       "for secrets.";
	if (original->length > 0)
		buffer_append(original, bytes);

	struct span text = original->length > 0 ? buffer_bytes(original) : bytes;
	size_t kept = count_waiting(blanker, text);

	release(blanker, text, kept, out);
	if (original->length > 0)
		buffer_consume(original, text.length - kept);
	else
		buffer_append(original, span_after(text, text.length - kept));
	return NULL;
}

const char *
blanker_finish(struct blanker *blanker, struct buffer *out)
{
	if (blanker->range.is_trimmed && !blanker->is_head_request &&
	    blanker->released + blanker_held(blanker) != blanker->range.length)
		return "The server sent another part of its response than it announced.";
	if (blanker->messages.framing != MESSAGE_FRAMING_NONE &&
	    !message_stream_is_between_messages(&blanker->messages))
		return "The response ends in the middle of a message.";
	release(blanker, buffer_bytes(&blanker->original), 0, out);
	buffer_free(&blanker->original);
	return NULL;
}
