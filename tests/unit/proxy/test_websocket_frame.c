#include "harness.h"
#include "proxy/http/websocket_frame.h"

/* Reads all of `input` in pieces of up to `most` bytes, and appends the unmasked payloads. */
static bool
read_all(struct websocket_reader *reader, struct span input, size_t most, struct buffer *payloads)
{
	while (input.length > 0) {
		struct span piece =
			span_first(input, min_u64(input.length, 1 + random_below(most)));
		struct span payload;
		enum websocket_event event;

		input = span_after(input, piece.length);
		while ((event = websocket_read(reader, &piece, &payload)) != WEBSOCKET_NEEDS_MORE) {
			if (event == WEBSOCKET_BROKEN)
				return false;
			if (event == WEBSOCKET_PAYLOAD)
				websocket_unmask(reader, payload, payloads);
		}
	}
	return true;
}

static bool
gives(struct websocket_reader reader, struct span input, const char *expected)
{
	struct buffer payloads = {0};
	bool is_same =
		read_all(&reader, input, 3, &payloads)
			? expected && span_equal(buffer_bytes(&payloads), span_of_text(expected))
			: !expected && reader.error;

	buffer_free(&payloads);
	return is_same;
}

static const struct websocket_reader from_client = {.is_from_client = true}, from_server = {0};

TEST(the_examples_of_rfc_6455_are_read)
{
	CU_ASSERT(gives(from_server, BYTES("\x81\x05Hello"), "Hello"));
	CU_ASSERT(
		gives(from_client, BYTES("\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58"), "Hello"));
	CU_ASSERT(gives(from_server, BYTES("\x01\x03Hel\x80\x02lo"), "Hello"));
}

TEST(a_control_frame_may_interrupt_a_message)
{
	CU_ASSERT(gives(from_server, BYTES("\x01\x01x\x89\x01y\x00\x00\x80\x01z\x82\x00"), "xyz"));
}

TEST(a_frame_that_breaks_a_rule_breaks_the_stream)
{
	CU_ASSERT(gives(from_client, BYTES("\x81\x00"), NULL));
	CU_ASSERT(gives(from_server, BYTES("\x81\x80mask"), NULL));
	CU_ASSERT(gives(from_server, BYTES("\x83\x00"), NULL));
	CU_ASSERT(gives(from_server, BYTES("\x8b\x00"), NULL));
	CU_ASSERT(gives(from_server, BYTES("\xa1\x00"), NULL));
	CU_ASSERT(gives(from_server, BYTES("\x80\x00"), NULL));
	CU_ASSERT(gives(from_server, BYTES("\x01\x00\x81\x00"), NULL));
	CU_ASSERT(gives(from_server, BYTES("\x09\x00"), NULL));
	CU_ASSERT(gives(from_server, BYTES("\x89\x7e\x00\x7e"), NULL));
	CU_ASSERT(gives(from_server, BYTES("\x82\x7e\x00\x7d"), NULL));
	CU_ASSERT(gives(from_server, BYTES("\x82\x7f\0\0\0\0\0\0\xff\xff"), NULL));
	CU_ASSERT(gives(from_server, BYTES("\x82\x7f\x80\0\0\0\0\0\0\0"), NULL));
}

TEST(only_the_first_frame_of_a_message_may_be_compressed_and_only_if_that_is_allowed)
{
	const struct websocket_reader lenient = {.allows_compression = true};

	CU_ASSERT(gives(from_server, BYTES("\xc1\x01x"), NULL));
	CU_ASSERT(gives(lenient, BYTES("\x41\x01x\x80\x01y"), "xy"));
	CU_ASSERT(gives(lenient, BYTES("\x41\x01x\xc0\x01y"), NULL));
	CU_ASSERT(gives(lenient, BYTES("\xc9\x00"), NULL));
}

TEST(a_written_frame_is_read_back_however_it_is_cut)
{
	static const size_t lengths[] = {0, 1, 9, 125, 126, 65535, 65536, 70001};
	static uint8_t payload[70001];

	random_fill(payload, sizeof(payload));
	for (size_t i = 0; i < 2 * COUNT_OF(lengths); i++) {
		struct websocket_frame frame = {WEBSOCKET_BINARY, .is_final = true,
						.is_masked = i % 2};
		struct websocket_reader reader = {.is_from_client = frame.is_masked};
		struct span sent = {payload, lengths[i / 2]};
		struct buffer wire = {0}, got = {0};

		random_fill(frame.mask, sizeof(frame.mask));
		websocket_write_frame(&frame, sent, &wire);
		CU_ASSERT(read_all(&reader, buffer_bytes(&wire), 40, &got));
		CU_ASSERT(span_equal(buffer_bytes(&got), sent));
		CU_ASSERT(reader.frame.length == sent.length && reader.left == 0);
		buffer_free(&wire);
		buffer_free(&got);
	}
}
