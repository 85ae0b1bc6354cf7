#include "proto/http_path.h"

#include "fixture.h"
#include "proto/http.h"

static struct sample path;

TEST(a_parent_segment_is_found_however_it_is_written)
{
	static const char *const rows[] = {
		"/a/../b",
		"/a/..",
		"..",
		"/a/..?b",
		"/a/..#b",
		"/a#/../b",
		"/a/..;x/b",
		"/a\\..\\b",
		"/a/%2e%2E/b",
		"/a/.%2e%2fb",
		"/a%5c..%5Cb",
		"/a/%252e%25252e/b",
		"/a/%%32%65./b",
		"/a/%u002e%U002E/b",
		"/a/%c0%ae%e0%80%ae/b",
		"/a/..%c0%afb",
		"/a/..%c1%9cb",
		"/a/..%c1%1cb",
		"/a/%c0%2e%c0%2e/b",
		"/a/.%fc%80%80%80%80%ae/b",
		"/a/\xc0\xae./b",
		"/a/%ef%bc%8e%uff0e/b",
		"/a/..%u2215b",
		"/a/..%00b",
		"/a/.%e2%80%a4/b",
		"/a/..%20/b",
		"/a/.%09./b",
		"/a%3f/../b",
		"/a/..%3bb",
		"/a/%/../b",
		"/a/%c1/../b",
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		CHECK_CASE(http_path_has_traversal(heap_copy_text(rows[i])), span_of_text(rows[i]));
}

TEST(ordinary_paths_have_no_traversal)
{
	static const char *const rows[] = {
		"",           "/",
		"*",          "/a/./b",
		"/a/.../b",   "/a../b",
		"/a/..b",     "/compare/v1..v2",
		"/a?b=/../c", "/@scope%2fname",
		"/100%25/%",  "/a%2",
		"/%u00",      "/caf%c3%a9/%e6%97%a5..",
		"/a/.;./b",   "/pool/main/g/gcc/g%2b%2b_12.2.0-14%7edeb12_amd64.deb",
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		CHECK_CASE(!http_path_has_traversal(heap_copy_text(rows[i])),
			   span_of_text(rows[i]));
}

TEST(depth_has_no_limit_but_the_length_of_a_head)
{
	path.length = 0;
	sample_printf(&path, "/.%%");
	while (path.length < HTTP_HEAD_MAX - 2)
		sample_printf(&path, "25");
	path.length -= 2;
	sample_printf(&path, "2e");
	CU_ASSERT(http_path_has_traversal(sample_span(&path)));
	path.data[path.length - 1] = 'd';
	CU_ASSERT_FALSE(http_path_has_traversal(sample_span(&path)));
	sample_printf(&path, "aa");
	CU_ASSERT(http_path_has_traversal(sample_span(&path)));
}

static void
encode_some(void)
{
	struct span plain = heap_copy(sample_span(&path));

	path.length = 0;
	for (size_t i = 0; i < plain.length; i++) {
		uint8_t byte = plain.data[i];
		uint64_t way = random_below(8);

		if (way == 0)
			sample_printf(&path, "%%u%04X", byte);
		else if (way == 1 && byte < 0x80)
			sample_printf(&path, "%%%x%%%x", 0xc0 | byte >> 6, 0x80 | (byte & 0x3f));
		else
			sample_printf(&path, way == 2 ? "%%%02x" : "%c", byte);
	}
}

TEST(encoding_never_changes_the_answer)
{
	static const char *const segments[] = {"..", ".", "", "...", "x", "x..", "..x", ".x."};

	for (int round = 0; round < ROUNDS; round++) {
		bool has_traversal = false;

		path.length = 0;
		for (size_t count = 1 + random_below(4); count > 0; count--) {
			const char *segment = PICK(segments);

			has_traversal |= strcmp(segment, "..") == 0;
			sample_printf(&path, "%c%s", random_below(4) ? '/' : '\\', segment);
		}
		for (size_t depth = random_below(4); depth > 0; depth--)
			encode_some();
		CHECK_CASE(http_path_has_traversal(heap_copy(sample_span(&path))) == has_traversal,
			   sample_span(&path));
		http_path_has_traversal(mutated(sample_span(&path)));
	}
}

TEST(a_path_is_normalised_as_the_most_lenient_server_reads_it)
{
	static const char *const rows[][2] = {
		{"", ""},
		{"/", ""},
		{"*", ""},
		{"/A/b/?c/d", "/a/b"},
		{"//a/./b;c=d//e. ", "/a/b/e"},
		{"/a%2Fb%255c%63", "/a/b/c"},
		{"/a/../b%3fc/d", "/a/../b"},
		{"/a%00/b", "/a"},
	};
	static uint8_t buf[HTTP_HEAD_MAX];

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		CHECK_CASE(span_equal(http_path_normalise(heap_copy_text(rows[i][0]), buf),
				      span_of_text(rows[i][1])),
			   span_of_text(rows[i][0]));
}
