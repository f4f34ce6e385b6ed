/*
 * Runs the public API tests. They link to the shared library, so a missing export fails the build.
 */
#include "api.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <unistd.h>

constexpr int TEXTS_MAX = 200;

thread_local struct sherd_error err;

static char directory[] = "api-XXXXXX";
static struct text_buffer texts[TEXTS_MAX];
static atomic_uint text_count;

struct text_buffer *text_buffer_new(void)
{
	unsigned number = text_count++;
	struct text_buffer *text;

	ck_assert_uint_lt(number, TEXTS_MAX);
	text = &texts[number];
	text->file = open_memstream(&text->data, &text->size);
	ck_assert_ptr_nonnull(text->file);
	return text;
}

void text_buffer_printf(struct text_buffer *text, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void)vfprintf(text->file, format, arguments);
	va_end(arguments);
}

const char *text_buffer_finish(struct text_buffer *text)
{
	ck_assert(!ferror(text->file) && fclose(text->file) == 0);
	return text->data;
}

int append_batch_text(void *text, const struct sherd_batch *batch, struct sherd_error *)
{
	(void)fwrite(batch->text.data, 1, batch->text.size, ((struct text_buffer *)text)->file);
	return 0;
}

const char *make_number_lines(unsigned count)
{
	struct text_buffer *text = text_buffer_new();

	for (unsigned i = 0; i < count; i++)
		text_buffer_printf(text, "%u\n", i);
	return text_buffer_finish(text);
}

unsigned parse_leading_number(struct sherd_bytes record)
{
	unsigned number = 0;

	for (size_t i = 0; i < record.size && record.data[i] >= '0' && record.data[i] <= '9'; i++)
		number = number * 10 + (unsigned)(record.data[i] - '0');
	return number;
}

void force_spills(void)
{
	ck_assert_int_eq(setenv("SHERD_TEST_HOLD_BYTES", "200000", 1), 0);
}

void corrupt_data_file(void)
{
	glob_t files;
	int fd;

	ck_assert_int_eq(glob(".sherd/data/*", 0, nullptr, &files), 0);
	fd = open(files.gl_pathv[0], O_WRONLY);
	ck_assert(fd >= 0 && pwrite(fd, "damage", 6, 5000) == 6 && close(fd) == 0);
	globfree(&files);
}

void add_arguments(struct sherd_job *job, const char *arguments)
{
	char copy[200], *rest = copy;

	ck_assert_int_lt(snprintf(copy, sizeof copy, "%s", arguments), sizeof copy);
	for (char *argument; (argument = strtok_r(rest, " ", &rest));) {
		char *value = argument, *name = *argument == '<' ? argument : strsep(&value, "=");

		if (*name == '<')
			ASSERT_OK(sherd_job_add_operand(job, name + 1, &err));
		else if (value)
			ASSERT_OK(sherd_job_set(job, name, *value ? value : nullptr, &err));
		else
			ASSERT_OK(sherd_job_add_step(job, name, &err));
	}
}

struct sherd_job *new_job(const char *arguments, const char *input)
{
	struct sherd_job *job = sherd_job_new();

	ck_assert_ptr_nonnull(job);
	add_arguments(job, arguments);
	if (input)
		ASSERT_OK(sherd_job_add_memory(job, input, strlen(input), &err));
	return job;
}

int run_job(struct sherd_job *job)
{
	int status = sherd_job_run(job, &err);

	sherd_job_free(job);
	return status;
}

void expect_dataset(const char *name, const char *expected)
{
	struct text_buffer *text = text_buffer_new();
	struct sherd_reader *reader;
	struct sherd_bytes header;
	const char *actual;
	size_t offset = 0;

	ASSERT_OK(sherd_reader_open(&reader, nullptr, name, 0, &err));
	header = sherd_reader_header(reader);
	text_buffer_printf(text, "%.*s", (int)header.size, header.data);
	for (uint32_t i = 0; i < sherd_reader_partitions(reader); i++) {
		text_buffer_printf(text, "%s", i ? "|" : "");
		ASSERT_OK(sherd_reader_read(reader, i, append_batch_text, text, &err));
	}
	sherd_reader_close(reader);
	actual = text_buffer_finish(text);
	while (actual[offset] && actual[offset] == expected[offset])
		offset++;
	ck_assert_msg(actual[offset] == expected[offset],
		      "at byte %zu: got \"%.80s\", expected \"%.80s\"", offset, actual + offset,
		      expected + offset);
}

void expect_result(struct sherd_job *job, const char *expected)
{
	add_arguments(job, "output=@out overwrite=");
	ASSERT_OK(run_job(job));
	expect_dataset("out", expected);
}

static int check_partitioning(void *state, const struct sherd_dataset *dataset,
			      struct sherd_error *)
{
	const char *const *expected = state;

	ck_assert_pstr_eq(dataset->partitioner, expected[0]);
	ck_assert_pstr_eq(dataset->sorted_by, expected[1]);
	return 0;
}

void expect_partitioning(const char *partitioner, const char *sorted_by)
{
	const char *expected[] = { partitioner, sorted_by };

	ASSERT_OK(sherd_store_describe(nullptr, "out", check_partitioning, expected, &err));
}

static void enter_temp_directory(void)
{
	ck_assert(mkdtemp(directory) && chdir(directory) == 0 && unsetenv("SHERD_STORE") == 0);
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
	return remove(path);
}

static void remove_temp_directory(void)
{
	while (text_count)
		free(texts[--text_count].data);
	ck_assert(chdir("..") == 0 && nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
}

static void add_case(Suite *suite, const char *name, void (*add_tests)(TCase *tests))
{
	TCase *tests = tcase_create(name);

	tcase_add_checked_fixture(tests, enter_temp_directory, remove_temp_directory);
	tcase_set_timeout(tests, 120);
	add_tests(tests);
	suite_add_tcase(suite, tests);
}

int main(void)
{
	Suite *suite = suite_create("api");
	SRunner *runner = srunner_create(suite);
	int failure_count;

	add_case(suite, "jobs", add_job_tests);
	add_case(suite, "reader", add_reader_tests);
	add_case(suite, "map", add_map_tests);
	add_case(suite, "key", add_key_tests);
	add_case(suite, "comparator", add_comparator_tests);
	add_case(suite, "threads", add_thread_tests);
	srunner_run_all(runner, CK_ENV);
	failure_count = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failure_count ? EXIT_FAILURE : EXIT_SUCCESS;
}

static void fail_on_note(void *, const char *text)
{
	ck_abort_msg("%s", text);
}

void expect_valid_dataset(const char *store, const char *name)
{
	struct sherd_job *job = sherd_job_new();
	struct sherd_progress progress;

	sherd_job_on_note(job, fail_on_note, nullptr);
	if (store)
		ASSERT_OK(sherd_job_set(job, "store", store, &err));
	ASSERT_OK(sherd_job_verify(job, name, &err));
	sherd_job_progress(job, &progress);
	ck_assert_str_eq(progress.step, "verify");
	ck_assert(progress.bytes > 0 && progress.fraction > 0 && progress.fraction <= 1);
	sherd_job_free(job);
}
