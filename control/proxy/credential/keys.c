#include "proxy/credential/keys.h"

#include <nettle/base64.h>

#include "proto/http_syntax.h"
#include "proxy/credential/carriers.h"
#include "proxy/http/query.h"

/*
 * What a field, parameter or subprotocol carries is a set of enum request_keys, with this bit for a
 * carrier that has no key in it, such as "Authorization: Bearer".
 */
#define EMPTY_CARRIER (1 << 7)
#define ANY_CARRIER (REQUEST_HAS_PLACEHOLDER | REQUEST_HAS_OWN_KEY | EMPTY_CARRIER)

static bool
has_placeholder(struct span text)
{
	return text.length >= strlen(KEYS_PLACEHOLDER) &&
	       memmem(text.data, text.length, KEYS_PLACEHOLDER, strlen(KEYS_PLACEHOLDER));
}

/* Decodes as much as is base64, in either alphabet and with or without padding. */
static struct span
decode_base64(struct span text, struct buffer *scratch)
{
	uint8_t *decoded = buffer_reserve(scratch, text.length);
	struct base64_decode_ctx context;
	size_t length = 0;

	base64_decode_init(&context);
	for (size_t i = 0; i < text.length; i++) {
		uint8_t byte = text.data[i] == '-' ? '+' : text.data[i] == '_' ? '/' : text.data[i];
		int count = base64_decode_single(&context, decoded + length, (char)byte);

		if (count < 0)
			break;
		length += count;
	}
	return (struct span){decoded, length};
}

/* What the value of a carrier holds. Basic and Kubernetes's subprotocol have it in base64. */
static uint8_t
classify_key(struct span value)
{
	struct span token = http_syntax_trim(value);
	size_t scheme = 0;

	while (scheme < token.length && token.data[scheme] != ' ' && token.data[scheme] != '\t')
		scheme++;
	if (http_syntax_is(span_first(token, scheme), "basic") ||
	    http_syntax_is(span_first(token, scheme), "bearer") ||
	    http_syntax_is(span_first(token, scheme), "token"))
		token = http_syntax_trim(span_after(token, scheme));
	if (has_placeholder(token))
		return REQUEST_HAS_PLACEHOLDER;
	/* git sends the second, an empty user and password, under http.emptyAuth. */
	if (token.length == 0 || span_equal(token, span_of_text("Og==")))
		return EMPTY_CARRIER;

	struct buffer scratch = {0};
	bool is_placeholder = has_placeholder(decode_base64(token, &scratch));

	buffer_free(&scratch);
	return is_placeholder ? REQUEST_HAS_PLACEHOLDER : REQUEST_HAS_OWN_KEY;
}

static uint8_t
classify_parameter(const struct query_parameter *parameter, const char *host)
{
	struct buffer scratch = {0};
	struct span value = parameter->value;
	uint8_t found = 0;

	if (value.length > 0)
		value = query_decode(value, buffer_reserve(&scratch, value.length));
	if (has_placeholder(value) || has_placeholder(parameter->text))
		found = REQUEST_HAS_PLACEHOLDER;
	else if (carrier_is_parameter(parameter->name, value, host))
		found = classify_key(value);
	buffer_free(&scratch);
	return found;
}

/*
 * Returns what the parameters of `target` carry. With `out`, it appends the target there, without
 * the parameters that carry any of `unwanted`, and with confidential values hidden if `hides`.
 */
static uint8_t
filter_target(struct span target, const char *host, uint8_t unwanted, bool hides,
	      struct buffer *out)
{
	struct span query = query_of_target(target);
	uint8_t found = 0, separator = '?';

	if (out)
		buffer_append(
			out, span_first(target, target.length - query.length - (query.length > 0)));
	for (struct query_parameter parameter; query_next(&query, &parameter);) {
		uint8_t carried = classify_parameter(&parameter, host);

		found |= carried;
		if (!out)
			continue;
		if (carried & unwanted) {
			/* The parameters on its two sides must not become one. */
			if (separator == ';')
				separator = parameter.separator;
			continue;
		}

		size_t hidden = hides && carrier_is_confidential(parameter.name)
					? parameter.value.length
					: 0;

		buffer_append(out, (struct span){&separator, 1});
		buffer_append(out, span_first(parameter.text, parameter.text.length - hidden));
		if (hidden > 0)
			buffer_append_text(out, "*");
		separator = parameter.separator;
	}
	return found;
}

/* Like filter_target(), for the value of Sec-WebSocket-Protocol. */
static uint8_t
filter_subprotocols(struct span list, uint8_t unwanted, struct buffer *out)
{
	uint8_t found = 0;

	for (struct span member, key; http_syntax_next_member(&list, &member);) {
		char name[QUERY_NAME_SIZE];
		uint8_t carried = 0;

		query_simplify_name(member, name);
		if (carrier_is_subprotocol(member, &key)) {
			carried = classify_key(key);
		} else if (has_placeholder(member)) {
			carried = REQUEST_HAS_PLACEHOLDER;
		} else if (carrier_announces_subprotocol(name) &&
			   http_syntax_next_member(&list, &key)) {
			carried = classify_key(key);
			member.length = key.data + key.length - member.data;
		}
		found |= carried;
		if (out && !(carried & unwanted)) {
			buffer_append_text(out, out->length > 0 ? ", " : "");
			buffer_append(out, member);
		}
	}
	return found;
}

/* Servers in the tradition of CGI read '_' in a field's name as '-'. */
static bool
is_same_header(struct span name, const char *header)
{
	for (size_t i = 0; i < name.length; i++)
		if (!header[i] || (name.data[i] == '_' ? '-' : name.data[i]) !=
					  (header[i] == '_' ? '-' : header[i]))
			return false;
	return header[name.length] == '\0';
}

static bool
is_credential_header(struct span name, const struct proxy_settings *settings, const char *host)
{
	for (uint32_t i = 0; i < settings->credential_count; i++) {
		const struct proxy_credential *credential = &settings->credentials[i];

		if (is_same_header(name, credential->header) &&
		    proxy_credential_is_for(credential, host))
			return true;
	}
	return false;
}

static bool
is_cookie(const struct http_field *field)
{
	return http_syntax_is(field->name, "cookie") || http_syntax_is(field->name, "cookie2");
}

static bool
is_subprotocols(const struct http_field *field)
{
	return http_syntax_is(field->name, "sec-websocket-protocol");
}

/*
 * A field that holds a placeholder was meant to carry a key, whatever its name. But those that
 * describe the body must stay, or the server would read it in another way than the proxy did.
 */
static uint8_t
classify_field(const struct http_field *field, const struct proxy_settings *settings,
	       const char *host)
{
	char name[QUERY_NAME_SIZE];

	if (is_subprotocols(field))
		return filter_subprotocols(field->value, 0, NULL);
	if (has_placeholder(field->value) && !http_syntax_starts_with(field->name, "content-"))
		return REQUEST_HAS_PLACEHOLDER;
	if (is_cookie(field))
		return EMPTY_CARRIER;
	query_simplify_name(field->name, name);
	if (carrier_is_header(name) || is_credential_header(field->name, settings, host))
		return classify_key(field->value);
	return 0;
}

uint8_t
keys_find(const struct http_head *head, const struct proxy_settings *settings, const char *host)
{
	uint8_t found = filter_target(head->target, host, 0, false, NULL);

	for (uint32_t i = 0; i < head->field_count; i++)
		found |= classify_field(&head->fields[i], settings, host);
	return found & ~EMPTY_CARRIER;
}

/* Moves the bytes of `buffer` into the head's memory. */
static struct span
keep_in_head(struct http_head *head, struct buffer *buffer)
{
	struct span kept = http_head_copy(head, buffer_bytes(buffer));

	buffer_free(buffer);
	return kept;
}

static void
remove_carriers(struct http_head *head, const struct proxy_settings *settings, const char *host,
		uint8_t unwanted)
{
	struct buffer rest = {0};
	uint32_t kept = 0;

	/* A target without such a carrier stays exactly as it is, as a signature may cover it. */
	if (filter_target(head->target, host, 0, false, NULL) & unwanted) {
		filter_target(head->target, host, unwanted, false, &rest);
		head->target = keep_in_head(head, &rest);
	}
	for (uint32_t i = 0; i < head->field_count; i++) {
		struct http_field field = head->fields[i];

		if (classify_field(&field, settings, host) & unwanted) {
			if (is_subprotocols(&field))
				filter_subprotocols(field.value, unwanted, &rest);
			if (rest.length == 0)
				continue;
			field.value = keep_in_head(head, &rest);
		}
		head->fields[kept++] = field;
	}
	head->field_count = kept;
}

void
keys_remove_all(struct http_head *head, const struct proxy_settings *settings, const char *host)
{
	remove_carriers(head, settings, host, ANY_CARRIER);
}

void
keys_remove_placeholders(struct http_head *head, const struct proxy_settings *settings,
			 const char *host)
{
	remove_carriers(head, settings, host, REQUEST_HAS_PLACEHOLDER);
}

void
keys_attach(struct http_head *head, const struct proxy_credential *credential)
{
	http_head_remove(head, credential->header);
	http_head_append(head, span_of_text(credential->header), span_of_text(credential->value))
		->is_sensitive = true;
}

void
keys_remove_new_cookies(struct http_head *response)
{
	http_head_remove(response, "set-cookie");
}

struct span
keys_recordable_target(struct http_head *head)
{
	struct buffer target = {0};

	if (query_of_target(head->target).length == 0)
		return head->target;
	filter_target(head->target, "", ANY_CARRIER, true, &target);
	return keep_in_head(head, &target);
}

void
keys_recordable_fields(struct http_head *head, const struct proxy_settings *settings,
		       const char *host, struct buffer *out)
{
	for (uint32_t i = 0; i < head->field_count; i++) {
		const struct http_field *field = &head->fields[i];
		char name[QUERY_NAME_SIZE];

		query_simplify_name(field->name, name);
		buffer_append(out, field->name);
		buffer_append_text(out, ": ");
		if (field->is_sensitive || carrier_is_confidential(name) ||
		    classify_field(field, settings, host))
			buffer_append_text(out, "*");
		else if (strcmp(name, "referer") == 0)
			filter_target(field->value, "", ANY_CARRIER, true, out);
		else
			buffer_append(out, field->value);
		buffer_append_text(out, "\n");
	}
}
