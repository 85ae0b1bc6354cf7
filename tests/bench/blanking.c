/*
 * Measures how fast a response is searched for a secret, for several kinds of content. The last two
 * rows are a sandbox's guesses, which must take the same time however much of them is right.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "proxy/credential/blanker.h"
#include "proxy/credential/secret_forms.h"

#define HOST "api.example.com"
#define SECRET "sk-test-0123456789abcdefghijklmnopqrstuvwxyzABCD"
#define CHUNK (16 * KIB) /* a TLS record */
#define BODY (4 * MIB)
#define ROUNDS 25

static const struct {
	const char *name;
	const char *repeated; /* or NULL */
	const char *alphabet; /* of random characters; NULL for any bytes */
} contents[] = {
	{"random bytes"},
	{"JSON",
	 "{\"name\":\"widget\",\"version\":\"1.2.3\",\"description\":\"A small thing that "
	 "does one job\",\"tarball\":\"https://registry.example.com/widget/-/widget-1.2.3.tgz\"},"},
	{"base64", .alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"},
	{"escapes", .alphabet = "%\\u0025"},
	{"wrong guesses", "zCBAzyxwvutsrqponmlkjihgfedcba9876543210-tset-ks "},
	{"nearly right guesses", "sk-test-0123456789abcdefghijklmnopqrstuvwxyzABCz "},
};

static double
cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / SECOND;
}

static double
seconds_to_blank(const struct proxy_settings *settings, const uint8_t *body)
{
	struct blanker *blanker = blanker_create(settings, HOST, span_of_text("key"));
	struct buffer out = {0};
	double start = cpu_seconds();

	for (size_t at = 0; at < BODY; at += CHUNK) {
		blanker_feed(blanker, (struct span){body + at, CHUNK}, &out);
		buffer_free(&out);
	}
	blanker_free(blanker);
	return cpu_seconds() - start;
}

int
main(void)
{
	static uint8_t body[BODY];
	arena_auto_t arena = {0};
	const struct proxy_credential credential = {
		.name = "key",
		.hosts = (const char *const[]){HOST},
		.host_count = 1,
		.forms = secret_forms_create(&arena, SECRET, NULL),
	};
	const struct proxy_settings settings = {.credentials = &credential, .credential_count = 1};

	for (size_t kind = 0; kind < COUNT_OF(contents); kind++) {
		const char *repeated = contents[kind].repeated, *alphabet = contents[kind].alphabet;
		size_t length = strlen(repeated ?: alphabet ?: "");
		double best = 0;

		arc4random_buf(body, sizeof(body));
		for (size_t i = 0; length > 0 && i < BODY; i++)
			body[i] = repeated ? repeated[i % length] : alphabet[body[i] % length];
		for (int round = 0; round < ROUNDS; round++) {
			double rate = BODY / seconds_to_blank(&settings, body);

			best = rate > best ? rate : best;
		}
		printf("%-22s %6.0f MB/s\n", contents[kind].name, best / 1e6);
	}
	return 0;
}
