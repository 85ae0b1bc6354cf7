#include "capture/pcapng_out.h"

#include <inttypes.h>
#include <pcap/dlt.h>

#include "base/cursor.h"
#include "base/reason.h"
#include "base/side.h"
#include "channel/capture_ring.h"

#define BYTE_ORDER_MAGIC 0x1a2b3c4d
#define OPTIONS_MAX (LOSS_CAUSE_COUNT + 4)
#define COMMENT_SIZE 512
#define VALUE(variable) ((struct span){(const uint8_t *)&(variable), sizeof(variable)})

/* Block types, option codes, and the directions in a packet's flags. */
#define BLOCK_SECTION 0x0a0d0d0a
#define BLOCK_INTERFACE 1
#define BLOCK_STATISTICS 5
#define BLOCK_PACKET 6
#define OPT_COMMENT 1
#define SHB_USERAPPL 4
#define IF_NAME 2
#define IF_TSRESOL 9
#define EPB_FLAGS 2
#define ISB_IFDROP 5
#define ISB_USRDELIV 8
#define INBOUND 1
#define OUTBOUND 2

struct block {
	uint32_t type;
	struct span fixed;
	struct span data;
	struct {
		uint16_t code;
		struct span value;
	} options[OPTIONS_MAX];
	size_t option_count;
};

static size_t
padded(size_t length)
{
	return (length + 3) & ~(size_t)3;
}

static void
put(FILE *file, struct span bytes)
{
	if (bytes.length > 0)
		fwrite_unlocked(bytes.data, 1, bytes.length, file);
	for (size_t i = bytes.length; i < padded(bytes.length); i++)
		putc_unlocked(0, file);
}

static void
add_option(struct block *block, uint16_t code, struct span value)
{
	block->options[block->option_count].code = code;
	block->options[block->option_count++].value = value;
}

static void
put_block(FILE *file, const struct block *block)
{
	uint32_t length = 4 * sizeof(uint32_t) + block->fixed.length + padded(block->data.length);

	for (size_t i = 0; i < block->option_count; i++)
		length += sizeof(uint32_t) + padded(block->options[i].value.length);
	const uint32_t head[] = {block->type, length}, tail[] = {0, length};

	put(file, VALUE(head));
	put(file, block->fixed);
	put(file, block->data);
	for (size_t i = 0; i < block->option_count; i++) {
		const uint16_t option[] = {block->options[i].code, block->options[i].value.length};

		put(file, VALUE(option));
		put(file, block->options[i].value);
	}
	put(file, VALUE(tail));
}

static void
add_losses(struct block *block, const struct capture_export_stats *stats,
	   char texts[LOSS_CAUSE_COUNT][LOSS_TEXT_SIZE])
{
	for (int cause = 0; cause < LOSS_CAUSE_COUNT; cause++) {
		const struct loss *loss = &stats->losses[cause];

		if (loss->packets > 0)
			add_option(block, OPT_COMMENT,
				   span_of_text(loss_describe(loss, texts[cause])));
	}
}

void
pcapng_out_begin(FILE *file, const char *about, const struct capture_export_stats *stats)
{
	/* Version 1.0, of a length that is not known. */
	const uint32_t format[] = {BYTE_ORDER_MAGIC, 1, UINT32_MAX, UINT32_MAX};
	const uint32_t link[] = {DLT_EN10MB, UINT16_MAX};
	const uint8_t decimals = 9;
	char losses[LOSS_CAUSE_COUNT][LOSS_TEXT_SIZE];
	struct block section = {BLOCK_SECTION, VALUE(format)};
	struct block interface = {BLOCK_INTERFACE, VALUE(link)};

	add_option(&section, SHB_USERAPPL, span_of_text("sallyport " SALLYPORT_VERSION));
	add_option(&section, OPT_COMMENT, span_of_text(about));
	add_losses(&section, stats, losses);
	put_block(file, &section);
	add_option(&interface, IF_NAME, span_of_text("sallyport"));
	add_option(&interface, IF_TSRESOL, VALUE(decimals));
	put_block(file, &interface);
}

/* A later version's file may have verdicts and reasons that this one does not know. */
static struct span
describe(const struct capture_packet *packet, const struct capture_generation *gen,
	 char text[COMMENT_SIZE])
{
	bool is_client_leg = packet->flags & CAPTURE_FLAG_CLIENT_LEG;
	bool is_server_leg = packet->flags & CAPTURE_FLAG_SERVER_LEG;
	char *end = stpcpy(text, "verdict=");

	end = stpcpy(end, packet->verdict <= VERDICT_ALLOW ? verdict_name(packet->verdict) : "?");
	if (packet->reason != REASON_NONE)
		end = stpcpy(stpcpy(end, " reason="),
			     packet->reason < REASON_COUNT ? reason_name(packet->reason) : "?");
	if (gen->info.id_length > 0)
		end = stpcpy(stpcpy(end, " sandbox="), gen->id);
	if (gen->info.generation != 0)
		end += sprintf(end, " generation=%" PRIu64, gen->info.generation);
	if (packet->flow != 0)
		end += sprintf(end, " flow=%" PRIu64, packet->flow);
	if (packet->flags & CAPTURE_FLAG_HELD)
		end += sprintf(end, " held=%" PRIu32 "us", packet->held_for);
	if (is_client_leg || is_server_leg)
		end = stpcpy(end, is_client_leg ? " leg=client" : " leg=server");
	if (packet->flags & CAPTURE_FLAG_GENERATED)
		end = stpcpy(end, " made by the gateway");
	else if (packet->from == SIDE_SANDBOX ? is_server_leg : is_client_leg)
		end = stpcpy(end, " sent by the proxy");
	return (struct span){(const uint8_t *)text, end - text};
}

void
pcapng_out_add(FILE *file, const struct capture_packet *packet,
	       const struct capture_generation *gen)
{
	const uint32_t fixed[] = {0, packet->time >> 32, packet->time, packet->length,
				  max_u64(packet->wire_length, packet->length)};
	const uint32_t direction = packet->from == SIDE_SANDBOX ? OUTBOUND : INBOUND;
	char comment[COMMENT_SIZE];
	struct block block = {BLOCK_PACKET, VALUE(fixed), {packet->frame, packet->length}};

	add_option(&block, EPB_FLAGS, VALUE(direction));
	add_option(&block, OPT_COMMENT, describe(packet, gen, comment));
	put_block(file, &block);
}

void
pcapng_out_end(FILE *file, const struct capture_export_stats *stats, uint64_t date)
{
	const uint32_t fixed[] = {0, date >> 32, date};
	char losses[LOSS_CAUSE_COUNT][LOSS_TEXT_SIZE];
	struct block block = {BLOCK_STATISTICS, VALUE(fixed)};
	uint64_t lost = loss_total(stats->losses);

	add_losses(&block, stats, losses);
	add_option(&block, ISB_IFDROP, VALUE(lost));
	add_option(&block, ISB_USRDELIV, VALUE(stats->packets));
	put_block(file, &block);
}
