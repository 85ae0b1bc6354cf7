/* Parses a response's head for its framing alone, and skips the lines that do not affect it. */
#include "proto/http.h"

#include "proto/http_syntax.h"

#define STATUS_DIGITS 3
#define STATUS_NO_CONTENT 204
#define STATUS_NOT_MODIFIED 304

struct fields {
	uint64_t length; /* HTTP_BODY_ENDLESS until one is stated */
	bool bad_length;
	bool coded;
	bool chunked; /* the last transfer coding is "chunked" */
	unsigned protocols;
	bool websocket; /* the last upgrade protocol is "websocket" */
};

/* RFC 9110 section 8.6 lets a length be repeated. */
static bool
parse_length(struct span list, uint64_t *length)
{
	struct span member;
	uint64_t stated = HTTP_BODY_ENDLESS;

	while (http_syntax_next_member(&list, &member)) {
		if (!http_syntax_decimal(member, HTTP_BODY_ENDLESS, &stated) ||
		    (*length != HTTP_BODY_ENDLESS && *length != stated))
			return false;
		*length = stated;
	}
	return stated != HTTP_BODY_ENDLESS;
}

static void
parse_field(struct span line, struct fields *fields)
{
	struct span name;
	struct span member;

	if (!http_syntax_is_token_byte(line.data[0]) || !http_syntax_split(&line, ':', &name))
		return;
	name = http_syntax_trim(name);
	if (http_syntax_is(name, "content-length")) {
		fields->bad_length |= !parse_length(line, &fields->length);
	} else if (http_syntax_is(name, "transfer-encoding")) {
		while (http_syntax_next_member(&line, &member)) {
			fields->coded |= !http_syntax_is(member, "identity");
			fields->chunked = http_syntax_is(member, "chunked");
		}
	} else if (http_syntax_is(name, "upgrade")) {
		for (; http_syntax_next_member(&line, &member); fields->protocols++)
			fields->websocket = http_syntax_is(member, "websocket");
	}
}

static void
parse_fields(struct span rest, struct fields *fields)
{
	struct span line;

	for (http_syntax_take_line(&rest, &line); line.length > 0;
	     http_syntax_take_line(&rest, &line))
		parse_field(line, fields);
}

static bool
parse_status_line(struct span line, struct http_response *response)
{
	struct span *version = &response->version;
	struct span code;
	uint64_t number;

	http_syntax_split(&line, ' ', version);
	line = http_syntax_trim(line);
	http_syntax_split(&line, ' ', &code);
	if (!http_syntax_is_version(*version) || version->data[strlen("HTTP/")] != '1' ||
	    code.length != STATUS_DIGITS || !http_syntax_decimal(code, 1000, &number) ||
	    number < 100)
		return false;
	response->status = number;
	response->phrase = line;
	return true;
}

/* RFC 9112 section 6.3. */
static bool
frame_body(const struct fields *fields, struct span version, struct http_body *body)
{
	if (!fields->coded) {
		body->content = fields->length;
		return !fields->bad_length;
	}
	if (fields->chunked && !http_syntax_is(version, "http/1.0"))
		*body = http_body_chunked();
	else
		body->content = HTTP_BODY_ENDLESS;
	return true;
}

enum parse_result
http_parse_response(struct span head, bool to_head_request, struct http_response *response)
{
	struct span rest = http_syntax_skip_empty_lines(head);
	struct fields fields = {.length = HTTP_BODY_ENDLESS};
	struct span line;

	*response = (struct http_response){0};
	http_syntax_take_line(&rest, &line);
	if (!parse_status_line(line, response))
		return PARSE_MALFORMED;
	response->fields = rest;
	parse_fields(rest, &fields);
	response->websocket = response->status == HTTP_STATUS_SWITCHING_PROTOCOLS &&
			      fields.protocols == 1 && fields.websocket;
	if (to_head_request || response->status < HTTP_STATUS_FINAL_MIN ||
	    response->status == STATUS_NO_CONTENT || response->status == STATUS_NOT_MODIFIED)
		return PARSE_DONE;
	return frame_body(&fields, response->version, &response->body) ? PARSE_DONE
								       : PARSE_MALFORMED;
}
