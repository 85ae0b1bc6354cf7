#include "events/excerpt.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "events/line.h"
#include "events/scan.h"

#define SUFFIX ".jsonl"
#define NAME_SIZE sizeof("18446744073709551615" SUFFIX)

static const char *
name_of(uint64_t generation, char name[NAME_SIZE])
{
	snprintf(name, NAME_SIZE, "%" PRIu64 SUFFIX, generation);
	return name;
}

uint64_t
excerpt_generation(const char *name)
{
	uint64_t generation = strtoull(name, NULL, 10);
	char proper[NAME_SIZE];

	return strcmp(name_of(generation, proper), name) == 0 ? generation : 0;
}

static int
open_file(int folder, uint64_t generation, int flags)
{
	char name[NAME_SIZE];

	return openat(folder, name_of(generation, name), flags | O_NOFOLLOW | O_CLOEXEC, 0600);
}

void
excerpt_remove(int folder, uint64_t generation)
{
	char name[NAME_SIZE];

	unlinkat(folder, name_of(generation, name), 0);
}

/* From the end of a file, which starts at `offset`. */
static struct excerpt
find_last(struct span end, uint64_t offset)
{
	const uint8_t *stop = memrchr(end.data, '\n', end.length);
	struct excerpt excerpt = {offset};

	while (stop != NULL) {
		const uint8_t *before = memrchr(end.data, '\n', stop - end.data);
		const uint8_t *start = before ? before + 1 : end.data;

		if (scan_place((struct span){start, stop - start}, &excerpt.last)) {
			excerpt.size += stop + 1 - end.data;
			return excerpt;
		}
		stop = before;
	}
	return (struct excerpt){offset};
}

struct excerpt
excerpt_examine(int folder, uint64_t generation)
{
	int file = open_file(folder, generation, O_RDWR);
	struct excerpt excerpt = {0};
	struct stat status;

	if (file < 0)
		return excerpt;
	if (fstat(file, &status) == 0) {
		size_t length = least(status.st_size, 2 * LINE_SIZE);
		off_t offset = status.st_size - (off_t)length;
		uint8_t *end = malloc(length + 1);

		excerpt.size = status.st_size;
		if (end != NULL && pread(file, end, length, offset) == (ssize_t)length)
			excerpt = find_last((struct span){end, length}, offset);
		if (ftruncate(file, (off_t)excerpt.size) != 0)
			excerpt.size = status.st_size;
		free(end);
	}
	close(file);
	return excerpt;
}

bool
excerpt_append(int folder, uint64_t generation, struct excerpt *excerpt, struct span lines,
	       struct place last)
{
	int file = open_file(folder, generation, O_WRONLY | O_CREAT);

	if (file < 0)
		return false;
	/* What a failure leaves is the start of what the next attempt writes over it. */
	bool is_whole = pwrite(file, lines.data, lines.length, (off_t)excerpt->size) ==
			(ssize_t)lines.length;

	close(file);
	if (is_whole)
		*excerpt = (struct excerpt){excerpt->size + lines.length, last};
	return is_whole;
}

static void
take_place(void *context, struct span line)
{
	scan_place(line, context);
}

/* Gives what the file has before `until`, and moves the search on. True if the page is full. */
static bool
read_file(FILE *file, struct history_search *search, struct place until)
{
	struct place place;
	char *text = NULL;
	size_t room = 0;
	ssize_t length;

	while (search->limit > 0 && (length = getline(&text, &room, file)) > 0) {
		const struct span line = {(const uint8_t *)text, length - 1};

		if (text[length - 1] != '\n' || !scan_place(line, &place) ||
		    !journal_precedes(search->cursor, place))
			continue;
		if (until.seq != 0 && !journal_precedes(place, until))
			break;
		search->take(search->context, line);
		search->cursor = place;
		search->limit--;
	}
	free(text);
	return search->limit == 0;
}

/*
 * The journal loses its oldest events first, so the file serves up to the first that the journal
 * still has.
 */
bool
excerpt_search(int folder, struct history *history, uint64_t generation,
	       const struct history_search *search, struct place *next)
{
	struct history_search rest = {{.generation = generation},
				      false,
				      search->cursor,
				      search->limit,
				      search->take,
				      search->context};
	struct place first = {0};
	const struct history_search probe = {rest.filter, false,      rest.cursor,
					     1,           take_place, &first};
	int descriptor = open_file(folder, generation, O_RDONLY);
	FILE *file = descriptor >= 0 ? fdopen(descriptor, "r") : NULL;

	if (file == NULL) {
		if (descriptor >= 0)
			close(descriptor);
		return errno == ENOENT && history_search(history, &rest, next);
	}
	bool is_good = history_search(history, &probe, next);
	bool is_full = is_good && read_file(file, &rest, first.seq != 0 ? first : *next);

	is_good = is_good && !ferror(file);
	fclose(file);
	*next = rest.cursor;
	return is_good && (is_full || history_search(history, &rest, next));
}
