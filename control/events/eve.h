/* Writes records as events in Suricata's EVE form. For one thread at a time. */
#pragma once

#include "channel/record.h"

struct audit;
struct bulletin;
struct eve;

/* `host` is copied. `epoch` names the journal, and `next_seq` numbers the first event. */
struct eve *eve_create(const char *host, uint64_t epoch, uint64_t next_seq);
void eve_destroy(struct eve *eve);

/*
 * One line of JSON with its newline, of at most LINE_SIZE bytes (events/line.h), good until the
 * next call. `clock_offset`, added to the record's times, gives nanoseconds since 1970. The
 * record's type is RECORD_SANDBOX or one before it.
 */
struct span eve_format(struct eve *eve, const struct record *record, int64_t clock_offset);
/* The same without `epoch` and `seq`, for an open flow's RECORD_FLOW. It uses up no number. */
struct span eve_format_live(struct eve *eve, const struct record *record, int64_t clock_offset);
/* An `audit` event (events/audit.h). `time` is in nanoseconds since 1970. */
struct span eve_format_audit(struct eve *eve, const struct audit *audit, uint64_t time);
/* The same for events/bulletin.h. */
struct span eve_format_bulletin(struct eve *eve, const struct bulletin *bulletin, uint64_t time);
