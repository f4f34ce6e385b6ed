/* Tests each version of the scan kernels, including the portable one, against scalar loops. */
#include "base/text.h"
#include "data/scan.h"
#include "tests/unit/unit.h"

constexpr int TEXT_MAX = 400;
constexpr int ITERATION_COUNT = 3000;

enum target { LINE_ENDS, COMMAS, HIGH_BYTES, WORDS, CSV_FIELDS, CSV_RECORDS, TARGET_COUNT };

static const char target_bytes[] = { [LINE_ENDS] = '\n', [COMMAS] = ',', [HIGH_BYTES] = '\xff' };

struct matches {
	uint32_t offsets[TEXT_MAX + 1 + SCAN_OVERSHOOT];
	size_t count;
};

static void add_match(struct matches *matches, size_t offset)
{
	matches->offsets[matches->count++] = (uint32_t)offset;
}

static bool starts_crlf(struct slice text, size_t offset)
{
	return slice_starts_with(slice_skip(text, offset), BYTES("\r\n"));
}

static void scan_words_scalar(struct slice text, size_t from, struct matches *matches)
{
	for (size_t offset = from; offset <= text.size; offset++) {
		bool is_word = offset < text.size && !is_blank(text.data[offset]) &&
			       text.data[offset] != '\n' && !starts_crlf(text, offset);

		if (is_word != matches->count % 2)
			add_match(matches, offset);
	}
}

static void scan_csv_scalar(struct slice text, size_t from, bool finds_records,
			    struct matches *matches)
{
	enum { FIELD_START, PLAIN, QUOTED, CLOSED } state = FIELD_START;

	for (size_t offset = from; offset < text.size; offset++) {
		char c = text.data[offset];

		if (state == QUOTED) {
			state = c == '"' ? CLOSED : QUOTED;
		} else if (c == ',' || c == '\n' || c == '\r') {
			if (finds_records ? c != ',' && !starts_crlf(text, offset) : c == ',')
				add_match(matches, offset);
			state = FIELD_START;
		} else if (c == '"' && state != PLAIN) {
			state = QUOTED;
		} else {
			if (finds_records && state == CLOSED)
				add_match(matches, offset);
			state = PLAIN;
		}
	}
}

static struct matches scan_scalar(enum target target, struct slice text, size_t from)
{
	struct matches matches = { .count = 0 };

	if (target == WORDS)
		scan_words_scalar(text, from, &matches);
	else if (target > WORDS)
		scan_csv_scalar(text, from, target == CSV_RECORDS, &matches);
	else
		for (size_t offset = from; offset < text.size; offset++)
			if (text.data[offset] == target_bytes[target])
				add_match(&matches, offset);
	return matches;
}

/* Requests few offsets in each call, to test the state that is carried between calls. */
static struct matches scan_with_kernel(const struct scanner *version, enum target target,
				       struct slice text, size_t from)
{
	struct scan scan = { .data = text.data, .offset = from, .end = text.size };
	struct matches matches = { .count = 0 };

	while (scan.offset < scan.end || scan.in_word) {
		uint32_t *to = matches.offsets + matches.count;
		size_t max_count = 1 + random_below(40);

		if (target == WORDS)
			matches.count += version->find_words(&scan, to, max_count);
		else if (target == CSV_FIELDS)
			matches.count += version->find_csv_fields(&scan, ',', to, max_count);
		else if (target == CSV_RECORDS)
			matches.count += version->find_csv_records(&scan, ',', to, max_count);
		else
			matches.count +=
				version->find_bytes(&scan, target_bytes[target], to, max_count);
	}
	return matches;
}

static struct slice make_adversarial_text(void)
{
	const struct slice alphabets[] = {
		BYTES("a,\"\n\r \t\\\xff\0"),
		BYTES("aaaaaaaaaaaaaaaaaaaaaaaa,\"\r\n "),
		BYTES("\"\"\","),
		BYTES("\r\na"),
		BYTES("\\\\\\\\\\\\\"ntu"),
		BYTES(","),
		BYTES("a"),
	};

	return random_text(RANDOM_ELEMENT(alphabets), TEXT_MAX);
}

START_TEST(offsets_match_scalar_loop)
{
	const struct scanner *version;

	for (int iteration = 0; iteration < ITERATION_COUNT; iteration++) {
		struct slice text = make_adversarial_text();
		size_t from = random_below(MIN(text.size, 70));
		struct matches expected = scan_scalar((enum target)_i, text, from);

		for (size_t v = 0; (version = get_supported_scanner(v)); v++) {
			struct matches actual =
				scan_with_kernel(version, (enum target)_i, text, from);

			EXPECT(actual.count == expected.count &&
				       !memcmp(actual.offsets, expected.offsets,
					       actual.count * sizeof *actual.offsets),
			       "%s differs in iteration %d", version->name, iteration);
		}
	}
}
END_TEST

static void mark_skip_stops(struct slice text, uint64_t *bitmap)
{
	bool is_escaped = false;

	for (size_t i = 0; i < text.size; i++) {
		char byte = text.data[i];

		if (is_escaped ? !byte || !strchr("\"\\nt", byte) : byte == '"')
			bitmap[i / 64] |= (uint64_t)1 << i % 64;
		is_escaped = !is_escaped && byte == '\\';
	}
}

START_TEST(counts_and_bitmaps_match_scalar_loop)
{
	const struct scanner *version;

	for (int iteration = 0; iteration < ITERATION_COUNT; iteration++) {
		struct slice text = make_adversarial_text();
		uint64_t expected[TEXT_MAX / 64 + 1] = {}, expected_stops[COUNT_OF(expected)] = {};

		for (size_t offset = 0; offset < text.size; offset++)
			if (text.data[offset] == '"' || text.data[offset] == '\\')
				expected[offset / 64] |= (uint64_t)1 << offset % 64;
		mark_skip_stops(text, expected_stops);
		for (size_t v = 0; (version = get_supported_scanner(v)); v++) {
			uint64_t actual[COUNT_OF(expected)] = {}, stops[COUNT_OF(expected)] = {};

			version->fill_json_bitmaps(text.data, text.size, actual, stops);
			EXPECT(!memcmp(stops, expected_stops, sizeof stops),
			       "%s's skip_stops in iteration %d", version->name, iteration);
			EXPECT(!memcmp(actual, expected, sizeof actual),
			       "%s's bitmap in iteration %d", version->name, iteration);
			EXPECT(version->count_bytes(text.data, text.size, ',') ==
				       scan_scalar(COMMAS, text, 0).count,
			       "%s's count in iteration %d", version->name, iteration);
		}
	}
}
END_TEST

START_TEST(substring_search_matches_memmem)
{
	const struct scanner *version;

	for (int iteration = 0; iteration < ITERATION_COUNT; iteration++) {
		struct slice all = make_adversarial_text();
		struct slice text = { all.data, random_below(all.size + 1) };
		struct slice needle = slice_skip(all, random_below(all.size + 1));
		size_t max_size = 1 + random_below(iteration % 2 ? 4 : 100);

		needle.size = MIN(needle.size, max_size);
		for (size_t v = 0; needle.size && (version = get_supported_scanner(v)); v++)
			EXPECT(version->find_text(text, needle) ==
				       memmem(text.data, text.size, needle.data, needle.size),
			       "%s differs in iteration %d", version->name, iteration);
	}
}
END_TEST

/* `line` excludes its line terminator. */
static bool is_balanced_json(struct slice line)
{
	char closers[SCAN_JSON_DEPTH_MAX];
	bool in_string = false, is_escaped = false;
	int depth = 0;

	for (size_t i = 0; i < line.size; i++) {
		char byte = line.data[i];

		if (byte == '"' && !is_escaped) {
			in_string = !in_string;
		} else if (!in_string && (byte == '{' || byte == '[')) {
			if (depth == SCAN_JSON_DEPTH_MAX)
				return false;
			closers[depth++] = byte == '{' ? '}' : ']';
		} else if (!in_string && (byte == '}' || byte == ']')) {
			if (!depth || closers[--depth] != byte)
				return false;
			if (!depth)
				return i + 1 == line.size;
		}
		if (!depth)
			return false;
		is_escaped = !is_escaped && byte == '\\';
	}
	return false;
}

static size_t skip_balanced_json_scalar(struct slice text)
{
	for (size_t offset = 0;;) {
		const char *line = text.data + offset,
			   *end = memchr(line, '\n', text.size - offset);
		size_t size = end ? (size_t)(end - line) : 0;

		if (!size || !is_balanced_json((struct slice){ line, size - (end[-1] == '\r') }))
			return offset;
		offset += size + 1;
	}
}

/* Lines of nested containers and strings, with up to two bytes replaced. */
static struct slice generate_json_lines(void)
{
	static const char *const string_parts[] = { "a", "\\\\", "\\\"", "]{",
						    "a longer run of text" };
	static const char replacements[] = "{}[]\"\\\r\n a";
	char text[8 * KIB], closers[2 * SCAN_JSON_DEPTH_MAX], *end = text;

	for (int line = 0; line < 4; line++) {
		size_t depth = random_below(8) ? 1 + random_below(4)
					       : SCAN_JSON_DEPTH_MAX + random_below(2);

		for (size_t i = 0; i < depth; i++) {
			closers[i] = random_below(2) ? '}' : ']';
			*end++ = closers[i] == '}' ? '{' : '[';
		}
		end = stpcpy(end, random_below(2) ? "\"" : "[],\"");
		for (size_t count = random_below(40); count--;)
			end = stpcpy(end, RANDOM_ELEMENT(string_parts));
		*end++ = '"';
		while (depth--)
			*end++ = closers[depth];
		end = stpcpy(end, random_below(4) ? "\n" : "\r\n");
	}
	for (size_t count = random_below(3); count--;)
		text[random_below((size_t)(end - text))] =
			replacements[random_below(sizeof replacements)];
	return fixture_copy(&fixture, (struct slice){ text, (size_t)(end - text) });
}

START_TEST(balanced_json_matches_scalar_loop)
{
	const struct scanner *version;
	int balanced_count = 0;

	for (int iteration = 0; iteration < ITERATION_COUNT; iteration++) {
		struct slice text = generate_json_lines();
		size_t expected;

		text.size -= random_below(4) ? 0 : random_below(5);
		expected = skip_balanced_json_scalar(text);
		balanced_count += expected == text.size;
		for (size_t v = 0; (version = get_supported_scanner(v)); v++)
			EXPECT(version->skip_balanced_json(text) == expected,
			       "%s differs in iteration %d", version->name, iteration);
	}
	ck_assert_int_gt(balanced_count, ITERATION_COUNT / 10);
	ck_assert_int_lt(balanced_count, ITERATION_COUNT - ITERATION_COUNT / 10);
}
END_TEST

START_TEST(portable_version_is_last)
{
	size_t last = 0;

	while (get_supported_scanner(last + 1))
		last++;
	ck_assert_ptr_eq(get_supported_scanner(last), &scanner_portable);
#if defined(__x86_64__) || defined(__aarch64__)
	ck_assert_uint_gt(last, 0);
#endif
}
END_TEST

void add_scan_tests(TCase *tests)
{
	tcase_add_loop_test(tests, offsets_match_scalar_loop, 0, TARGET_COUNT);
	tcase_add_test(tests, counts_and_bitmaps_match_scalar_loop);
	tcase_add_test(tests, substring_search_matches_memmem);
	tcase_add_test(tests, balanced_json_matches_scalar_loop);
	tcase_add_test(tests, portable_version_is_last);
}
