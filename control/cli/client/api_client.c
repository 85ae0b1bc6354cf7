#include "cli/client/api_client.h"

#include <string.h>
#include <unistd.h>

#include "cli/args.h"
#include "util/http.h"
#include "util/json.h"
#include "util/log.h"

#define ID_SIZE 64
#define CONNECT_TIMEOUT (5 * SECOND)
#define RESPONSE_TIMEOUT MINUTE
#define RESPONSE_MAX (256 * MIB) /* also the limit for one line of a stream */
#define NOT_A_GATEWAY "%s does not answer as a gateway does (HTTP %ld)"

struct api_client {
	struct arena *arena;
	struct api_target target;
	struct http_transfer transfer; /* the latest */
};

/* A stream of server-sent events (HTML 9.2.6) as the gateway writes them: one `data` line each. */
struct event_stream {
	api_client_item_fn *on_item;
	void *context;
	uint8_t *line; /* the part of a line that has arrived */
	size_t length;
	char id[ID_SIZE]; /* of the event that is arriving */
	json_t *event;
	char last_id[ID_SIZE]; /* of the last event that was delivered */
	bool is_disconnected;
	bool has_stopped;
	bool has_failed;
};

static void
free_transfer(void *transfer)
{
	http_free(transfer);
}

struct api_client *
api_client_open(struct arena *arena, const struct api_target_options *options)
{
	struct api_client *client = arena_array(arena, 1, sizeof(*client));

	*client = (struct api_client){arena, api_target_find(arena, options)};
	arena_adopt(arena, &client->transfer, free_transfer);
	return client;
}

const char *
api_client_escape(struct api_client *client, const char *text)
{
	char *escaped = curl_easy_escape(NULL, text, 0);

	arena_adopt(client->arena, escaped, curl_free);
	return escaped;
}

const char *
api_client_path(struct api_client *client, const char *collection, const char *name,
		const char *suffix)
{
	return arena_format(client->arena, "/v1/%s/%s%s", collection,
			    api_client_escape(client, name), suffix ? suffix : "");
}

const char *
api_client_add_param(struct api_client *client, const char *path, const char *key,
		     const char *value)
{
	if (value == NULL)
		return path;
	return arena_format(client->arena, "%s%c%s=%s", path, strchr(path, '?') ? '&' : '?', key,
			    api_client_escape(client, value));
}

static void
log_error_response(struct api_client *client, long status, const json_t *response)
{
	const char *error = json_get_string(response, "error");
	const char *field = json_get_string(response, "field");
	size_t count = json_array_size(json_object_get(response, "errors"));

	if (error != NULL && field != NULL && strncmp(error, field, strlen(field)) == 0)
		field = NULL;
	if (error == NULL)
		log_message(NOT_A_GATEWAY, client->target.url, status);
	else
		log_message(
			"%s%s%s (HTTP %ld%s)", field ? field : "", field ? ": " : "", error, status,
			count > 1 ? arena_format(client->arena, "; %zu errors in all", count) : "");
}

/* A streamed response has no timeout. */
static void
perform(struct api_client *client, const char *path, struct http_options options)
{
	arena_auto_t scratch = {0};

	options.url = arena_format(&scratch, "%s%s", client->target.url, path);
	options.token = client->target.token;
	options.ca_file = client->target.cacert;
	options.timeout = options.on_data != NULL ? 0 : RESPONSE_TIMEOUT;
	options.connect_timeout = CONNECT_TIMEOUT;
	options.keeps_dot_segments = true; /* ".." may be given as an id */
	options.response_max = RESPONSE_MAX;
	http_perform(&client->transfer, &options);
}

static json_t *
parse_response(struct api_client *client)
{
	const struct http_transfer *transfer = &client->transfer;

	if (transfer->code != CURLE_OK) {
		log_message("cannot reach the gateway at %s: %s", client->target.url,
			    transfer->is_cut
				    ? arena_format(client->arena, "its answer is over %d MiB",
						   (int)(RESPONSE_MAX / MIB))
				    : transfer->error);
		return NULL;
	}
	json_t *response = json_loadb(transfer->response, transfer->length, JSON_ALLOW_NUL, NULL);

	if (transfer->status / 100 == 2 && json_is_object(response))
		return response;
	log_error_response(client, transfer->status, response);
	json_decref(response);
	return NULL;
}

json_t *
api_client_try(struct api_client *client, const struct api_request *call)
{
	char *body = call->body ? arena_require(json_dumps(call->body, JSON_COMPACT)) : NULL;
	const char *headers[2] = {0};

	if (call->if_match != NULL)
		headers[0] = arena_format(client->arena, "If-Match: %s", call->if_match);
	perform(client, call->path,
		(struct http_options){.method = call->method, .headers = headers, .body = body});
	free(body);
	return parse_response(client);
}

json_t *
api_client_call(struct api_client *client, const struct api_request *call)
{
	json_t *response = api_client_try(client, call);

	if (response == NULL)
		exit(EXIT_BAD_INPUT);
	return response;
}

json_t *
api_client_get(struct api_client *client, const char *path)
{
	return json_adopt(client->arena,
			  api_client_call(client, &(struct api_request){.path = path}));
}

const char *
api_client_get_text(struct api_client *client, const char *path)
{
	perform(client, path, (struct http_options){0});
	if (client->transfer.code == CURLE_OK && client->transfer.status == 200)
		return client->transfer.response ?: "";
	json_decref(parse_response(client));
	exit(EXIT_BAD_INPUT);
}

const char *
api_client_header(struct api_client *client, const char *name)
{
	return http_response_header(&client->transfer, name);
}

struct download {
	struct api_client *client;
	struct atomic_file *out;
	const char *size_header;
};

static bool
write_download(void *context, struct span data)
{
	const struct download *download = context;

	if (download->out->bytes == 0)
		download->out->expected = strtoull(
			api_client_header(download->client, download->size_header) ?: "", NULL, 10);
	return atomic_file_write(download->out, data);
}

bool
api_client_download(struct api_client *client, const char *path, struct atomic_file *out,
		    const char *size_header)
{
	const struct http_transfer *transfer = &client->transfer;
	struct download download = {client, out, size_header};

	perform(client, path,
		(struct http_options){.on_data = write_download, .context = &download});
	if (transfer->status != 200)
		json_decref(parse_response(client));
	else if (transfer->code != CURLE_OK && transfer->code != CURLE_WRITE_ERROR)
		log_message("the answer from %s was cut short: %s", client->target.url,
			    transfer->error);
	return transfer->status == 200 && transfer->code == CURLE_OK;
}

void
api_client_for_each(struct api_client *client, const char *path, const char *key,
		    api_client_item_fn *on_item, void *context)
{
	for (const char *next = path; next != NULL;) {
		json_auto_t *page = api_client_call(client, &(struct api_request){.path = next});
		const json_t *items = json_object_get(page, key);
		const char *cursor = json_get_string(page, "next_cursor");

		if (!json_is_array(items))
			args_die(NOT_A_GATEWAY, client->target.url, 200L);
		for (size_t i = 0; i < json_array_size(items); i++) {
			if (!on_item(context, json_array_get(items, i)))
				return;
		}
		next = cursor ? api_client_add_param(client, path, "cursor", cursor) : NULL;
	}
}

static bool
skip_field_name(struct span *line, const char *name)
{
	size_t length = strlen(name);

	if (line->length < length || memcmp(line->data, name, length) != 0)
		return false;
	*line = span_after(*line, length + (line->length > length && line->data[length] == ' '));
	return true;
}

static bool
handle_line(struct event_stream *stream, struct span line)
{
	if (stream->is_disconnected)
		log_message("the stream goes on");
	stream->is_disconnected = false;
	if (skip_field_name(&line, "id:")) {
		snprintf(stream->id, ID_SIZE, "%.*s", (int)line.length, line.data);
	} else if (skip_field_name(&line, "data:")) {
		json_decref(stream->event);
		stream->event = json_loadb((char *)line.data, line.length, JSON_ALLOW_NUL, NULL);
		stream->has_failed = stream->event == NULL;
	} else if (line.length == 0) {
		memcpy(stream->last_id, stream->id, ID_SIZE);
		if (stream->event != NULL)
			stream->has_stopped = !stream->on_item(stream->context, stream->event);
		json_decref(stream->event);
		stream->event = NULL;
	}
	return !stream->has_stopped && !stream->has_failed;
}

static bool
split_lines(void *context, struct span data)
{
	struct event_stream *stream = context;

	while (data.length > 0) {
		const uint8_t *end = memchr(data.data, '\n', data.length);
		size_t part = end != NULL ? (size_t)(end - data.data) : data.length;

		if (stream->length + part > RESPONSE_MAX)
			return false;
		stream->line = arena_require(realloc(stream->line, stream->length + part + 1));
		memcpy(stream->line + stream->length, data.data, part);
		stream->length += part;
		if (end == NULL)
			break;
		if (!handle_line(stream, (struct span){stream->line, stream->length}))
			return false;
		stream->length = 0;
		data = span_after(data, part + 1);
	}
	return true;
}

void
api_client_follow(struct api_client *client, const char *path, const char *last_id,
		  api_client_item_fn *on_item, void *context)
{
	struct event_stream stream = {.on_item = on_item, .context = context};
	char header[sizeof("Last-Event-ID: ") + ID_SIZE];
	const char *headers[] = {header, NULL};

	snprintf(stream.last_id, ID_SIZE, "%s", last_id);
	for (;;) {
		snprintf(header, sizeof(header), "Last-Event-ID: %s", stream.last_id);
		memcpy(stream.id, stream.last_id, ID_SIZE);
		perform(client, path,
			(struct http_options){
				.headers = headers, .on_data = split_lines, .context = &stream});
		free(stream.line);
		json_decref(stream.event);
		stream.line = NULL;
		stream.length = 0;
		stream.event = NULL;
		long status = client->transfer.status;

		if (stream.has_stopped)
			return;
		if (stream.has_failed)
			args_die("%s sent an event that is not JSON", client->target.url);
		if (status != 0 && status != 200 && status != 429 && status / 100 != 5) {
			json_decref(parse_response(client));
			exit(EXIT_BAD_INPUT);
		}
		if (!stream.is_disconnected)
			log_message("no stream from %s (%s); trying again", client->target.url,
				    status > 200 ? "it is busy" : "the connection ended");
		stream.is_disconnected = true;
		sleep(1);
	}
}
