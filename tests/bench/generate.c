/*
 * Writes one of the benchmark's data files to standard output:
 *
 *	generate KIND BYTES [SEED] > file
 *
 * The output depends on the arguments alone. It is as many whole records as fit in BYTES, or one if
 * none does. users.tsv is the exception: its BYTES is the size of the events file that it joins.
 */
#include <errno.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum {
	BUFFER_SIZE = 1 << 18,
	LONG_RECORD_BYTES = 1000000,
	RECORD_MAX = LONG_RECORD_BYTES + 1024,
	WIDE_COLUMNS = 200,
	TERA_KEY_BYTES = 10,
	WORD_COUNT = 300000,
	PAGE_COUNT = 100000,
	COUNTRY_COUNT = 200,
	BYTES_PER_USER = 268, /* four million users a GiB */
	USER_IDS = 1000000000,
	TIMESTAMP_SIZE = 20,
	FIRST_SECOND = 1735689600, /* 2025-01-01 */
	DURATION_SECONDS = 30 * 24 * 60 * 60,
};

/* Ordered by decreasing frequency. Namibia is omitted, because many tools read NA as null. */
static const char country_codes[] =
	"USINBRDEGBJPFRIDCAMXITESKRAUNLPLTRVNPHSEARCHTHNGEGZACOUABEATPKBDMYSGNODKFIIEPTCZ"
	"ROGRHUNZCLPEILAESACNRUTWHKKEMADZTNGHETTZUGSNCICMAOZMZWMZMGRWBWMUSDLYSOMLNEBFBJTG"
	"GNSLLRGMMRTDCFCGCDGAGQBIDJERMWLSSZSCKMCVSTSSIRIQJOLBSYYEOMQAKWBHAFUZKZKGTJTMMNNP"
	"LKBTMVMMKHLABNTLPGFJSBVUWSTOKINRPWFMMHTVGEAMAZBYMDLTLVEESKSIHRBARSMEMKALBGCYMTLU"
	"ISLIMCADSMVEECBOPYUYGYSRPACRNIHNSVGTBZCUDOHTJMTTBSBBLCGDVCAGDMKNPRGLFOGIMOPSNCPF";
static_assert(sizeof country_codes == 2 * COUNTRY_COUNT + 1, "two letters a country");

struct word {
	char text[15];
	uint8_t size;
};

struct generator {
	uint64_t seed;
	uint64_t random;
	uint64_t limit;	       /* BYTES */
	uint64_t offset;       /* Offset of the current record. */
	uint64_t record_count; /* Number of records generated. */
	uint64_t user_count;
	uint64_t text_count; /* Number of distinct document texts generated. */
	time_t second;	     /* The time that `timestamp` represents. */
	char timestamp[TIMESTAMP_SIZE + 1];
	struct word words[WORD_COUNT];
	char buffer[BUFFER_SIZE + RECORD_MAX];
};

/* SplitMix64. Every state is valid, so each text or user can seed its own stream. */
static uint64_t next_random(uint64_t *random)
{
	uint64_t z = *random += 0x9e3779b97f4a7c15;

	z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
	z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
	return z ^ (z >> 31);
}

static uint64_t derive_seed(uint64_t seed, uint64_t number)
{
	return next_random(&seed) ^ next_random(&number) >> 1;
}

/* Uniform in [0, n), for n up to 2^32. */
static uint64_t random_below(uint64_t *random, uint64_t n)
{
	return (next_random(random) >> 32) * n >> 32;
}

static double random_fraction(uint64_t *random)
{
	return (double)(next_random(random) >> 11) * 0x1p-53;
}

/*
 * Returns rank r in [0, n) with probability proportional to about 1/r, by inverse transform
 * sampling.
 */
static inline uint64_t random_zipf(uint64_t *random, uint64_t n)
{
	uint64_t rank = (uint64_t)exp(random_fraction(random) * log((double)n + 1)) - 1;

	return rank < n ? rank : n - 1;
}

/* Encodes each rank as syllables, so that words are distinct and frequent words are short. */
static void make_words(struct word *words)
{
	static const char consonants[] = "bcdfghklmnprstvz", vowels[] = "aeiou";
	uint64_t random = 0;

	for (size_t rank = 0; rank < WORD_COUNT; rank++) {
		struct word *word = &words[rank];

		for (size_t rest = rank + 1; rest; rest = (rest - 1) / 80) {
			word->text[word->size++] = consonants[(rest - 1) % 16];
			word->text[word->size++] = vowels[(rest - 1) % 5];
		}
		for (uint64_t tail = random_below(&random, 4); tail; tail--)
			word->text[word->size++] = consonants[random_below(&random, 16)];
	}
}

/* Each put_ function appends at p, and returns the new end. */

static char *put_bytes(char *p, const char *bytes, size_t size)
{
	memcpy(p, bytes, size);
	return p + size;
}

static char *put_string(char *p, const char *string)
{
	return put_bytes(p, string, strlen(string));
}

static char *put_padded(char *p, uint64_t value, size_t width)
{
	for (size_t i = width; i; i--, value /= 10)
		p[i - 1] = (char)('0' + value % 10);
	return p + width;
}

static char *put_number(char *p, uint64_t value)
{
	size_t width = 1;

	for (uint64_t rest = value / 10; rest; rest /= 10)
		width++;
	return put_padded(p, value, width);
}

static char *put_word(char *p, const struct word *word)
{
	/* A copy of fixed size is one instruction; what follows overwrites the excess. */
	memcpy(p, word, sizeof *word);
	return p + word->size;
}

static char *put_random_word(char *p, const struct generator *gen, uint64_t *random)
{
	return put_word(p, &gen->words[random_zipf(random, WORD_COUNT)]);
}

/* The multiplier is coprime to USER_IDS, so ids are distinct and not ordered by rank. */
static char *put_user(char *p, uint64_t rank)
{
	return put_padded(put_string(p, "user"), (rank + 1) * 387420489 % USER_IDS, 9);
}

/* Timestamps increase with the file offset, as in a log. */
static char *put_timestamp(char *p, struct generator *gen)
{
	time_t second = FIRST_SECOND +
			(time_t)((double)gen->offset / (double)gen->limit * DURATION_SECONDS);

	if (second != gen->second) {
		gen->second = second;
		(void)strftime(gen->timestamp, sizeof gen->timestamp, "%Y-%m-%dT%H:%M:%SZ",
			       gmtime(&second));
	}
	return put_bytes(p, gen->timestamp, TIMESTAMP_SIZE);
}

static char *put_path(char *p, struct generator *gen)
{
	static const char *const sections[] = {
		"/products/", "/api/v2/items/", "/search/",	"/static/img/",
		"/articles/", "/account/",	"/docs/guide/", "/downloads/",
	};
	uint64_t page = random_zipf(&gen->random, PAGE_COUNT);

	return put_word(put_string(p, sections[page % COUNT_OF(sections)]), &gen->words[page]);
}

static char *put_status(char *p, uint64_t *random)
{
	static const uint16_t success_codes[] = { 200, 200, 200, 200, 200, 204, 301, 304 };
	static const uint16_t error_codes[] = { 400, 401, 403, 404, 404, 404, 500, 503 };
	const uint16_t *codes = random_below(random, 5) ? success_codes : error_codes;

	return put_padded(p, codes[random_below(random, COUNT_OF(success_codes))], 3);
}

static inline char *put_event(char *p, struct generator *gen, const char *separator)
{
	uint64_t *random = &gen->random;
	uint64_t user = random_below(random, 4) ? random_below(random, gen->user_count)
						: random_zipf(random, gen->user_count);

	p = put_timestamp(p, gen);
	p = put_string(p, separator);
	p = put_user(p, user);
	p = put_string(p, separator);
	p = put_bytes(p, &country_codes[2 * random_zipf(random, COUNTRY_COUNT)], 2);
	p = put_string(p, separator);
	p = put_path(p, gen);
	p = put_string(p, separator);
	p = put_status(p, random);
	p = put_string(p, separator);
	p = put_number(p, random_below(random, (uint64_t)1024 << random_below(random, 11)));
	p = put_string(p, separator);
	p = put_number(p, random_below(random, (uint64_t)32 << random_below(random, 7)));
	*p++ = '.';
	return put_padded(p, random_below(random, 100), 2);
}

static char *put_quoted_note(char *p, struct generator *gen)
{
	static const char *const special_sequences[] = { ", ", ", ", " \"\"ok\"\" ", "\n" };
	uint64_t *random = &gen->random;

	*p++ = '"';
	p = put_random_word(p, gen, random);
	p = put_string(p, special_sequences[random_below(random, COUNT_OF(special_sequences))]);
	p = put_random_word(p, gen, random);
	*p++ = '"';
	return p;
}

/*
 * The text is a function of `number`, so a duplicate can be generated without storing the original.
 */
static char *put_text(char *p, const struct generator *gen, uint64_t number)
{
	static const char *const breaks[] = {
		".\\n", ".\\n\\n", " \\\"", "\\\" ", "\\t", " \\\\ ", "\\u00e9 ", " \xe2\x80\x94 ",
	};
	uint64_t random = derive_seed(gen->seed, number);

	for (uint64_t words = 20 + random_below(&random, 410); words; words--) {
		p = put_random_word(p, gen, &random);
		if (random_below(&random, 16))
			*p++ = ' ';
		else
			p = put_string(p, breaks[random_below(&random, COUNT_OF(breaks))]);
	}
	return put_random_word(p, gen, &random);
}

/* Writes a word in Cyrillic, Greek, kana or emoji, whose characters take two to four bytes. */
static char *put_non_ascii_word(char *p, struct generator *gen)
{
	static const char *const first_letters[] = { "\xd0\x90", "\xce\xa5", "\xe3\x81\x81",
						     "\xf0\x9f\x98\x80" };
	uint64_t rank = random_zipf(&gen->random, WORD_COUNT);
	const struct word *word = &gen->words[rank];

	for (size_t i = 0; i < word->size; i++) {
		p = put_string(p, first_letters[rank % COUNT_OF(first_letters)]);
		p[-1] = (char)(p[-1] + word->text[i] - 'a');
	}
	return p;
}

static char *put_tera_value(char *p, struct generator *gen)
{
	*p++ = '\t';
	p = put_padded(p, gen->record_count, 16);
	for (int run = 0; run < 9; run++, p += 8)
		memset(p, 'A' + (int)random_below(&gen->random, 26), 8);
	return p;
}

/* Each make_ function appends one record without its newline, or returns nullptr after the last. */

static char *make_tsv_event(char *p, struct generator *gen)
{
	return put_event(p, gen, "\t");
}

static char *make_csv_event(char *p, struct generator *gen)
{
	if (!gen->record_count)
		return put_string(p, "ts,user,country,path,status,bytes,ms,note");
	p = put_event(p, gen, ",");
	*p++ = ',';
	return random_below(&gen->random, 3) ? put_random_word(p, gen, &gen->random)
					     : put_quoted_note(p, gen);
}

static char *make_user(char *p, struct generator *gen)
{
	uint64_t rank = gen->record_count + gen->record_count / 9; /* every tenth user is missing */
	char *name;

	if (rank >= gen->user_count)
		return nullptr;
	p = put_user(p, rank);
	*p++ = '\t';
	name = p;
	p = put_word(p, &gen->words[random_below(&gen->random, 13000)]);
	*name = (char)(*name - 'a' + 'A');
	*p++ = '\t';
	return put_number(p, 18 + random_below(&gen->random, 70));
}

static char *make_document(char *p, struct generator *gen)
{
	static const char *const languages[] = { "en", "en", "en", "en", "de", "fr", "es", "ja" };
	uint64_t *random = &gen->random;
	bool is_duplicate = gen->text_count && !random_below(random, 5);

	p = put_number(put_string(p, "{\"id\":"), gen->record_count);
	p = put_string(p, ",\"meta\":{\"lang\":\"");
	p = put_string(p, languages[random_below(random, COUNT_OF(languages))]);
	p = put_padded(put_string(p, "\",\"score\":0."), random_below(random, 1000), 3);
	p = put_random_word(put_string(p, ",\"tags\":[\""), gen, random);
	p = put_random_word(put_string(p, "\",\""), gen, random);
	p = put_string(p, "\"]},\"text\":\"");
	p = put_text(p, gen,
		     is_duplicate ? random_below(random, gen->text_count) : gen->text_count++);
	p = put_random_word(put_string(p, "\",\"url\":\"https://"), gen, random);
	p = put_path(put_string(p, ".example"), gen);
	return put_string(p, "\"}");
}

static char *make_line(char *p, struct generator *gen)
{
	for (uint64_t words = 4 + random_below(&gen->random, 20); words; words--) {
		p = put_random_word(p, gen, &gen->random);
		*p++ = ' ';
	}
	return p - 1;
}

static char *make_tera(char *p, struct generator *gen)
{
	for (int i = 0; i < TERA_KEY_BYTES; i++)
		*p++ = (char)('!' + random_below(&gen->random, '~' - '!' + 1));
	return put_tera_value(p, gen);
}

static char *make_sorted(char *p, struct generator *gen)
{
	return put_tera_value(put_padded(p, gen->record_count, TERA_KEY_BYTES), gen);
}

static char *make_reversed(char *p, struct generator *gen)
{
	return put_tera_value(put_padded(p, 9999999999 - gen->record_count, TERA_KEY_BYTES), gen);
}

static char *make_one_key(char *p, struct generator *gen)
{
	return put_tera_value(put_padded(p, 1, TERA_KEY_BYTES), gen);
}

static char *make_short(char *p, struct generator *gen)
{
	return put_padded(p, random_below(&gen->random, 10000000), 7);
}

/* About a third of the records duplicate an earlier record. */
static char *make_long(char *p, struct generator *gen)
{
	uint64_t random = derive_seed(
		gen->seed, random_below(&gen->random, gen->limit / LONG_RECORD_BYTES + 1));
	const char *end = p + LONG_RECORD_BYTES;

	p = put_user(p, random_below(&random, gen->user_count));
	for (char separator = '\t'; p < end; separator = ' ') {
		*p++ = separator;
		p = put_random_word(p, gen, &random);
	}
	return p;
}

/* Odd columns hold words, and even ones numbers. */
static char *make_wide_row(char *p, struct generator *gen)
{
	for (uint64_t column = 1; column <= WIDE_COLUMNS; column++) {
		if (!gen->record_count)
			p = put_number(put_string(p, "c"), column);
		else if (column % 2)
			p = put_word(p, &gen->words[random_below(&gen->random, 1000)]);
		else
			p = put_number(p, random_below(&gen->random, 10000));
		*p++ = ',';
	}
	return p - 1;
}

static char *make_quoted_event(char *p, struct generator *gen)
{
	if (!gen->record_count)
		return put_string(p, "\"ts\",\"user\",\"country\",\"path\",\"status\",\"bytes\","
				     "\"ms\",\"note\"");
	p = put_event(put_string(p, "\""), gen, "\",\"");
	return put_quoted_note(put_string(p, "\","), gen);
}

/* All URLs share their first 80 bytes, and many share their first 100. */
static char *make_url(char *p, struct generator *gen)
{
	p = put_string(p, "https://static.content.shop.example/assets/production/catalogue/"
			  "2025/en-GB/region-");
	p = put_path(put_number(p, random_below(&gen->random, 4)), gen);
	return put_number(put_string(p, "?page="), random_zipf(&gen->random, 100));
}

static char *make_non_ascii_line(char *p, struct generator *gen)
{
	for (uint64_t words = 4 + random_below(&gen->random, 20); words; words--) {
		p = put_non_ascii_word(p, gen);
		*p++ = ' ';
	}
	return p - 1;
}

/* The path in.in.in.in.in.in.key ends the line, and each level has a decoy "key" before it. */
static char *make_deep_document(char *p, struct generator *gen)
{
	uint64_t *random = &gen->random;

	for (int level = 0; level < 6; level++) {
		p = put_number(put_string(p, "{\"id\":"), random_below(random, 1000000));
		p = put_random_word(put_string(p, ",\"items\":[{\"key\":\""), gen, random);
		p = put_number(put_string(p, "\",\"at\":[true,null,"), random_below(random, 1000));
		p = put_random_word(put_string(p, "]}],\"note\":\"a \\\"}\\\" and "), gen, random);
		p = put_string(p, "\",\"in\":");
	}
	p = put_word(put_string(p, "{\"key\":\""), &gen->words[random_zipf(random, 1000)]);
	return put_string(p, "\"}}}}}}}");
}

static const struct kind {
	const char *name;
	char *(*make)(char *p, struct generator *gen);
	/* True if `make` ends the file by returning nullptr, regardless of BYTES. */
	bool ignores_limit;
} kinds[] = {
	{ .name = "events.tsv", .make = make_tsv_event, .ignores_limit = false },
	{ .name = "events.csv", .make = make_csv_event, .ignores_limit = false },
	{ .name = "users.tsv", .make = make_user, .ignores_limit = true },
	{ .name = "docs.jsonl", .make = make_document, .ignores_limit = false },
	{ .name = "text.txt", .make = make_line, .ignores_limit = false },
	{ .name = "tera.txt", .make = make_tera, .ignores_limit = false },
	{ .name = "sorted.txt", .make = make_sorted, .ignores_limit = false },
	{ .name = "reversed.txt", .make = make_reversed, .ignores_limit = false },
	{ .name = "one-key.txt", .make = make_one_key, .ignores_limit = false },
	{ .name = "short.txt", .make = make_short, .ignores_limit = false },
	{ .name = "long.txt", .make = make_long, .ignores_limit = false },
	{ .name = "wide.csv", .make = make_wide_row, .ignores_limit = false },
	{ .name = "quoted.csv", .make = make_quoted_event, .ignores_limit = false },
	{ .name = "urls.txt", .make = make_url, .ignores_limit = false },
	{ .name = "foreign.txt", .make = make_non_ascii_line, .ignores_limit = false },
	{ .name = "deep.jsonl", .make = make_deep_document, .ignores_limit = false },
};

static const struct kind *find_kind(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (!strcmp(kinds[i].name, name))
			return &kinds[i];
	return nullptr;
}

static bool write_buffer(const struct generator *gen, const char *end)
{
	size_t size = (size_t)(end - gen->buffer);

	return fwrite(gen->buffer, 1, size, stdout) == size;
}

static bool write_records(struct generator *gen, const struct kind *kind)
{
	char *p = gen->buffer, *end;

	while ((end = kind->make(p, gen))) {
		*end++ = '\n';
		gen->offset += (uint64_t)(end - p);
		if (gen->offset > gen->limit && gen->record_count && !kind->ignores_limit)
			break;
		gen->record_count++;
		p = end;
		if (p - gen->buffer >= BUFFER_SIZE) {
			if (!write_buffer(gen, p))
				return false;
			p = gen->buffer;
		}
	}
	return write_buffer(gen, p) && !fflush(stdout);
}

/* Parses a decimal integer with an optional suffix K, M, G or T. */
static bool parse_number(const char *text, uint64_t *out)
{
	static const char units[] = "KMGT";
	const char *unit;
	char *end;
	int shift;

	if (*text < '0' || *text > '9')
		return false;
	errno = 0;
	*out = strtoull(text, &end, 10);
	if (errno)
		return false;
	if (!*end)
		return true;
	unit = strchr(units, *end);
	if (!unit || end[1])
		return false;
	shift = 10 * (int)(unit - units + 1);
	if (*out > UINT64_MAX >> shift)
		return false;
	*out <<= shift;
	return true;
}

static int print_usage(void)
{
	(void)fputs("usage: generate KIND BYTES [SEED] > file\n  KIND  ", stderr);
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		(void)fprintf(stderr, " %s", kinds[i].name);
	(void)fputs(
		"\n  BYTES  such as 4096, 30M or 1G; for users.tsv, the size of the events file\n"
		"  SEED   a whole number, by default 1\n",
		stderr);
	return 2;
}

int main(int argc, char **argv)
{
	static struct generator gen; /* too large for the stack */
	const struct kind *kind;

	if (argc < 3 || argc > 4)
		return print_usage();
	kind = find_kind(argv[1]);
	if (!kind || !parse_number(argv[2], &gen.limit) || !gen.limit ||
	    !parse_number(argc == 4 ? argv[3] : "1", &gen.seed))
		return print_usage();

	gen.random = derive_seed(gen.seed, UINT64_MAX);
	gen.user_count = gen.limit / BYTES_PER_USER + 1;
	if (gen.user_count > USER_IDS)
		gen.user_count = USER_IDS;
	make_words(gen.words);
	if (!write_records(&gen, kind)) {
		perror("generate: standard output");
		return 1;
	}
	return 0;
}
