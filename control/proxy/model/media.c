/* Tells media that the provider must fetch from media in the body, and counts each item. */
#include <nettle/base64.h>
#include <stdlib.h>

#include "proto/http_syntax.h"
#include "proxy/model/image_size.h"
#include "proxy/model/internal.h"
#include "util/arena.h"

/* Anthropic and Google scale an image down to fewer tokens than this. */
#define SCALED_IMAGE_TOKENS 4800
/*
 * Other providers may take a token for each square of 28 pixels, up to OpenAI's limit of 30,000
 * squares of 32 pixels at 1.2 tokens. Those that cut an image into tiles take up to the minimum.
 */
#define IMAGE_PATCH_SIZE 28
#define IMAGE_TOKENS_MIN 6500
#define IMAGE_TOKENS_MAX 36000
#define GPT_4O_MINI_IMAGE_TOKENS 48200 /* its tiles count 33 times as much as gpt-4o's */

/* For a file that is no image, where no budget makes room for all that it could hold. */
#define FILE_TOKENS 8000

#define DATA_URL_HEAD_MAX 256
#define IMAGE_HEAD_MAX (96 * KIB) /* of base64: a JPEG's size follows its Exif data */

enum media_kind
media_kind_of_type(const char *media_type)
{
	if (starts_with(media_type, "image/"))
		return MEDIA_IMAGE;
	if (starts_with(media_type, "audio/"))
		return MEDIA_AUDIO;
	if (starts_with(media_type, "text/") || starts_with(media_type, "application/json"))
		return MEDIA_TEXT;
	return MEDIA_UNKNOWN;
}

static uint64_t
image_tokens(const struct call_reader *reader, struct image_size size)
{
	if (strcasestr(reader->body->model, "gpt-4o-mini"))
		return GPT_4O_MINI_IMAGE_TOKENS;
	if (reader->api != MODEL_API_OPENAI)
		return SCALED_IMAGE_TOKENS;
	if (size.width == 0)
		return IMAGE_TOKENS_MAX;
	uint64_t patches = (size.width / IMAGE_PATCH_SIZE + UINT64_C(1)) *
			   (size.height / IMAGE_PATCH_SIZE + UINT64_C(1));

	return min_u64(max_u64(patches, IMAGE_TOKENS_MIN), IMAGE_TOKENS_MAX);
}

void
media_add_reference(struct call_reader *reader, enum server_tool tool, enum media_kind kind,
		    const char *part)
{
	if (kind != MEDIA_IMAGE) {
		call_use_server_tool(reader, tool, part);
		return;
	}
	reader->body->server_tools |= 1u << tool;
	reader->item_tokens += image_tokens(reader, (struct image_size){0});
}

/* Whether the string has a colon after its first `skipped` bytes. A link has one, and base64 none.
 */
static bool
has_colon(const struct json_node *string, size_t skipped)
{
	struct span text = span_after((struct span){string->text, string->length}, 1 + skipped);
	bool has_escapes = string->decoded_length != string->length - 2;

	return memchr(text.data, ':', text.length) ||
	       (has_escapes && (memmem(text.data, text.length, "\\u003a", 6) ||
				memmem(text.data, text.length, "\\u003A", 6)));
}

/* Decodes up to `size` characters of base64, which start at `offset` in the string. */
static struct span
decode_base64(struct arena *arena, const struct json_node *string, size_t offset, size_t size)
{
	size_t text_size = min_u64(offset + size, string->decoded_length), length;
	uint8_t *bytes = arena_require(malloc(text_size + 1));
	struct span text = span_after(json_node_decode(string, bytes, text_size), offset);
	struct base64_decode_ctx base64;

	arena_adopt(arena, bytes, free);
	/* Google's APIs also accept the alphabet for URLs. */
	for (size_t i = offset; i < text_size; i++)
		bytes[i] = bytes[i] == '-' ? '+' : bytes[i] == '_' ? '/' : bytes[i];
	base64_decode_init(&base64);
	if (!base64_decode_update(&base64, &length, bytes, text.length, (const char *)text.data))
		length = 0;
	return (struct span){bytes, length};
}

static bool
starts_with_bytes(struct span bytes, const char *prefix)
{
	return bytes.length >= strlen(prefix) && memcmp(bytes.data, prefix, strlen(prefix)) == 0;
}

/*
 * Counts the file whose base64 starts at `offset`. Only text and images have a bound that can be
 * read from them. A PDF can repeat one page or hold a book on it, and hours of sound or video can
 * take few bytes, so any other file may fill the model's context window.
 */
static void
add_file(struct call_reader *reader, const struct json_node *string, size_t offset,
	 enum media_kind kind)
{
	arena_auto_t arena = {0};
	struct span start = decode_base64(&arena, string, offset, 32);

	/* A server may go by the file's own bytes, and not by its stated type. */
	if (starts_with_bytes(start, "%PDF") || starts_with_bytes(start, "PK\3\4"))
		kind = MEDIA_UNKNOWN;
	if (kind == MEDIA_TEXT)
		return;
	reader->media_bytes += string->decoded_length;
	if (kind == MEDIA_IMAGE) {
		if (reader->api == MODEL_API_OPENAI && starts_with_bytes(start, "\xff\xd8"))
			start = decode_base64(&arena, string, offset, IMAGE_HEAD_MAX);
		reader->item_tokens += image_tokens(reader, image_size_read(start));
		return;
	}
	reader->item_tokens += FILE_TOKENS;
	/* Each input of a batch of embeddings has a context window of its own. */
	if (reader->body->context_windows == 0 || model_api_is_embedding(reader->format))
		reader->body->context_windows++;
}

/* RFC 2397. False if the string is none, or if a careless server could take it for a link. */
static bool
read_data_url(struct call_reader *reader, const struct json_node *string, enum media_kind kind)
{
	char head[DATA_URL_HEAD_MAX] = "";

	json_node_decode(string, (uint8_t *)head, sizeof(head) - 1);
	const char *comma = strchr(head, ',');

	if (!starts_with(head, "data:") || comma == NULL || has_colon(string, strlen("data:")))
		return false;
	enum media_kind stated = media_kind_of_type(head + strlen("data:"));

	/* A server goes by the field for an image or a sound, and by the type for any file. */
	if (kind == MEDIA_UNKNOWN || starts_with(head, "data:video/"))
		kind = stated;
	add_file(reader, string, comma + 1 - head, kind);
	return true;
}

void
media_read(struct call_reader *reader, const struct json_node *string, enum media_kind kind,
	   bool may_be_base64)
{
	if (string->decoded_length == 0 || read_data_url(reader, string, kind))
		return;
	if (may_be_base64 && !has_colon(string, 0))
		add_file(reader, string, 0, kind);
	else
		media_add_reference(reader, SERVER_TOOL_MEDIA_URL, kind, "media by URL");
}
