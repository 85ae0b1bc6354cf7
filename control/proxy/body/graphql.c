#include "proxy/body/graphql.h"

#include <ctype.h>
#include <stdlib.h>

#include "proto/http_syntax.h"
#include "proxy/body/form.h"
#include "proxy/body/graphql_document.h"
#include "proxy/body/strict_json.h"
#include "proxy/buffer.h"
#include "proxy/http/query.h"

#define KEY_SIZE 64

/* Whether a member or parameter, by its simplified name, selects a persisted query. */
static bool
names_stored_document(const char *name)
{
	static const char *const names[] = {
		"id",   "documentid", "docid",          "queryid", "operationid",
		"hash", "sha256hash", "persistedquery", NULL,
	};

	return enum_from_name(names, name, -1) >= 0;
}

static const char *
read_parameters(struct span parameters, bool *writes)
{
	const char *error = NULL;

	for (struct query_parameter parameter; !error && query_next(&parameters, &parameter);) {
		if (names_stored_document(parameter.name) ||
		    strcmp(parameter.name, "extensions") == 0)
			*writes = true;
		if (strcmp(parameter.name, "query") != 0)
			continue;
		if (parameter.separator == ';')
			return "A semicolon in a GraphQL query must be percent-encoded.";

		struct buffer scratch = {0};
		uint8_t *room = buffer_reserve(&scratch, parameter.value.length);

		error = graphql_document_read(query_decode(parameter.value, room), writes);
		buffer_free(&scratch);
	}
	return error;
}

static bool
has_stored_document(const struct json_node *object)
{
	if (json_node_type(object) != JSON_NODE_OBJECT)
		return json_node_type(object) != JSON_NODE_NULL;
	JSON_NODE_FOREACH(key, object) {
		uint8_t decoded[KEY_SIZE];
		char name[QUERY_NAME_SIZE];

		query_simplify_name(json_node_decode(key, decoded, sizeof(decoded)), name);
		if (names_stored_document(name) &&
		    json_node_type(json_node_value(key)) != JSON_NODE_NULL)
			return true;
	}
	return false;
}

static const char *
read_json_request(const struct json_node *request, bool *writes)
{
	struct error doubt = {0};
	const struct json_node *query = json_node_member(request, "query", &doubt);
	const struct json_node *extensions = json_node_member(request, "extensions", &doubt);

	if (json_node_type(request) != JSON_NODE_OBJECT)
		return "A GraphQL request must be a JSON object.";
	if (error_is_set(&doubt))
		return "The GraphQL request has \"query\" or \"extensions\" in another letter "
		       "case.";
	if (json_node_type(query) == JSON_NODE_NULL || has_stored_document(request) ||
	    has_stored_document(extensions))
		*writes = true;
	if (json_node_type(query) == JSON_NODE_NULL)
		return NULL;
	if (json_node_type(query) != JSON_NODE_STRING)
		return "The \"query\" of a GraphQL request must be a string.";

	struct buffer scratch = {0};
	uint8_t *room = buffer_reserve(&scratch, query->decoded_length);
	const char *error =
		graphql_document_read(json_node_decode(query, room, query->decoded_length), writes);

	buffer_free(&scratch);
	return error;
}

/* One request, or a batch of them. */
static const char *
read_json(const struct json_node *root, bool *writes)
{
	const char *error = NULL;

	if (json_node_type(root) != JSON_NODE_ARRAY)
		return read_json_request(root, writes);
	JSON_NODE_FOREACH(request, root) {
		error = error ?: read_json_request(request, writes);
	}
	return error;
}

/* Whether `body` begins as a form does, so that not even a lenient reader takes it for JSON. */
static bool
is_plainly_a_form(struct span body)
{
	size_t length = 0;

	while (length < body.length && isalpha(body.data[length]))
		length++;
	return length < body.length && body.data[length] == '=';
}

const char *
graphql_read_request(const struct http_head *request, struct span body, bool *writes)
{
	struct span form;

	*writes = false;

	const char *error = form_of_body(request, body, &form)
				    ?: read_parameters(query_of_target(request->target), writes)
				    ?: read_parameters(form, writes);

	if (error || body.length == 0)
		return error;

	struct error cause = {0};
	struct json_node *root = strict_json_parse(body, &cause);
	struct span type = http_head_value(request, "content-type");

	if (root)
		error = read_json(root, writes);
	else if (http_syntax_starts_with(type, "application/graphql") && form.length > 0)
		error = graphql_document_read(body, writes);
	else if (form.length == 0 || !is_plainly_a_form(body))
		error = "The body of the GraphQL request is not valid JSON, or repeats a key.";
	free(root);
	return error;
}
