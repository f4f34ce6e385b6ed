/* Tests jobs and stores: in-memory input, partitioners, progress, cancellation and errors. */
#include <unistd.h>

#include "api.h"

static struct sherd_job *new_reduce(void)
{
	return new_job("reduce key=1 count= store=store output=@counts", "a 1\nb 2\na 3\n");
}

static int count_records(void *records, const struct sherd_dataset *dataset, struct sherd_error *)
{
	*(uint64_t *)records += dataset->records;
	return 0;
}

static void fail_on_note(void *, const char *text)
{
	ck_abort_msg("%s", text);
}

START_TEST(dataset_is_created_renamed_and_removed)
{
	struct sherd_job *job = new_reduce();
	const char *name = "totals";
	uint64_t records = 0, freed_bytes;

	ASSERT_OK(sherd_job_run(job, &err));
	sherd_job_free(job);
	ASSERT_OK(sherd_store_rename("store", "counts", name, false, &err));
	expect_valid_dataset("store", name);
	job = sherd_job_new();
	ASSERT_OK(sherd_job_set(job, "store", "store", &err));
	sherd_job_cancel(job);
	ASSERT_FAILS(sherd_job_verify(job, name, &err), SHERD_CANCELLED, "interrupted");
	ASSERT_FAILS(sherd_job_verify(job, name, &err), SHERD_USAGE, "a new job");
	sherd_job_free(job);
	ASSERT_OK(sherd_store_describe("store", name, count_records, &records, &err));
	ck_assert_uint_eq(records, 2);
	ASSERT_OK(sherd_store_remove("store", &name, 1, &err));
	ASSERT_OK(sherd_store_collect("store", &freed_bytes, &err));
	ck_assert_int_eq(sherd_store_describe("store", name, count_records, &records, &err),
			 SHERD_FAILED);
	ck_assert_ptr_nonnull(strstr(err.message, name));
}
END_TEST

START_TEST(explain_has_no_side_effects)
{
	struct sherd_job *job = new_reduce();
	const char *plan;

	sherd_job_on_note(job, fail_on_note, nullptr);
	ASSERT_OK(sherd_job_explain(job, &plan, &err));
	ck_assert_ptr_nonnull(strstr(plan, "reduce"));
	ck_assert_int_eq(access("store", F_OK), -1);
	sherd_job_free(job);
}
END_TEST

START_TEST(usage_error_and_cancellation_have_distinct_statuses)
{
	struct sherd_job *job = new_reduce();

	ck_assert_int_eq(sherd_job_set(job, "colour", "red", &err), SHERD_USAGE);
	ck_assert_ptr_nonnull(strstr(err.message, "colour"));
	sherd_job_cancel(job);
	ck_assert_int_eq(sherd_job_run(job, &err), SHERD_CANCELLED);
	sherd_job_free(job);
}
END_TEST

START_TEST(version_options_and_escaping_are_exported)
{
	struct sherd_option option;
	size_t number = 0;
	char escaped[16];

	ck_assert_str_eq(sherd_version(), PACKAGE_VERSION);
	while (sherd_option_at(number, &option) && option.letter != 'k')
		number++;
	ck_assert_str_eq(option.name, "key");
	sherd_escape(escaped, sizeof escaped, "a\x1b");
	ck_assert_str_eq(escaped, "a\\x1b");
}
END_TEST

START_TEST(memory_input_is_parsed_like_a_file)
{
	char bytes[] = "id,name\r\n1,\"a\nb\"\r\n";
	struct sherd_job *job = new_job("ingest format=csv", bytes);

	memset(bytes, 'x', sizeof bytes - 1);
	ASSERT_OK(sherd_job_add_memory(job, nullptr, 0, &err));
	ASSERT_OK(sherd_job_add_memory(job, "id,name\n2,c and more", 11, &err));
	expect_result(job, "id,name\r\n1,\"a\nb\"\r\n|2,c\n");
	job = new_job("join key=id format=csv overwrite= <@out", "id,age\n2,40\n");
	expect_result(job, "id,name,age\n|2,c,40\n");
}
END_TEST

static int check_blocks(void *was_called, const struct sherd_dataset *dataset, struct sherd_error *)
{
	static const struct sherd_block blocks[] = {
		{ .bytes = 4, .records = 2, .first_record = 0 },
		{ .bytes = 4, .records = 0, .first_record = -1 },
		{ .bytes = 4, .records = 1, .first_record = 1 }
	};

	ck_assert_uint_eq(dataset->block_count, 3);
	ck_assert_mem_eq(dataset->blocks, blocks, sizeof blocks);
	ck_assert_uint_eq(dataset->partition_count, 3);
	ck_assert_uint_eq(dataset->partitions[0].bytes, 9);
	ck_assert_str_eq(dataset->lineage[0].arguments, "'(memory)'");
	*(bool *)was_called = true;
	return 0;
}

START_TEST(describe_reports_blocks_and_partitions)
{
	bool was_called = false;

	expect_result(new_job("ingest block-size=4", "a\nbcdefg\nhi\n"), "a\nbcdefg\n||hi\n");
	ASSERT_OK(sherd_store_describe(nullptr, "out", check_blocks, &was_called, &err));
	ck_assert(was_called);
}
END_TEST

static uint32_t partition_by_size_and_index(void *, struct sherd_bytes record, uint64_t number,
					    uint32_t partitions)
{
	return (uint32_t)((record.size + number / 7) % partitions);
}

START_TEST(partitioner_assigns_records_and_preserves_order)
{
	struct sherd_job *job = new_job("repartition number=5", make_number_lines(200000));
	struct text_buffer *expected = text_buffer_new();

	if (_i)
		force_spills();
	for (unsigned partition = 0; partition < 5; partition++) {
		text_buffer_printf(expected, "%s", partition ? "|" : "");
		for (unsigned i = 0; i < 200000; i++)
			if (((unsigned)snprintf(nullptr, 0, "%u", i) + i / 7) % 5 == partition)
				text_buffer_printf(expected, "%u\n", i);
	}
	ASSERT_OK(sherd_job_set_partitioner(job, partition_by_size_and_index, nullptr, &err));
	expect_result(job, text_buffer_finish(expected));
	expect_partitioning(nullptr, nullptr);
}
END_TEST

static uint32_t partition_by_value(void *, struct sherd_bytes record, uint64_t, uint32_t)
{
	return parse_leading_number(record);
}

static struct sherd_job *new_repartition(const char *arguments, const char *input)
{
	struct sherd_job *job = new_job(arguments, input);

	ASSERT_OK(sherd_job_set_partitioner(job, partition_by_value, nullptr, &err));
	return job;
}

START_TEST(out_of_range_partition_fails)
{
	ASSERT_FAILS(run_job(new_repartition("repartition number=2 output=@out", "1\n0\n2\n")),
		     SHERD_FAILED, "returned partition 2 for record 2: the valid range is 0 to 1");
}
END_TEST

START_TEST(callback_requires_its_step_and_excludes_options)
{
	struct sherd_job *job = new_job("", nullptr);

	ASSERT_FAILS(sherd_job_add_memory(job, "a", 1, &err), SHERD_USAGE, "must follow a step");
	ASSERT_FAILS(sherd_job_set_partitioner(job, partition_by_value, nullptr, &err), SHERD_USAGE,
		     "a partitioner must follow the step repartition");
	add_arguments(job, "repartition key=1");
	ASSERT_FAILS(sherd_job_set_partitioner(job, nullptr, nullptr, &err), SHERD_USAGE,
		     "is NULL");
	ASSERT_OK(sherd_job_set_partitioner(job, partition_by_value, nullptr, &err));
	ASSERT_FAILS(sherd_job_set_partitioner(job, partition_by_value, nullptr, &err), SHERD_USAGE,
		     "twice");
	ASSERT_FAILS(sherd_job_set(job, "by", "hash", &err), SHERD_USAGE,
		     "repartition with a function takes no --by");
	ASSERT_FAILS(run_job(job), SHERD_USAGE, "repartition with a function takes no -k");
}
END_TEST

struct cancel_state {
	struct sherd_job *job;
	struct sherd_progress progress;
	unsigned call_count;
};

static uint32_t cancel_at_half(void *state, struct sherd_bytes, uint64_t number, uint32_t)
{
	struct cancel_state *cancel_state = state;

	cancel_state->call_count++;
	if (number == 250000) {
		sherd_job_progress(cancel_state->job, &cancel_state->progress);
		sherd_job_cancel(cancel_state->job);
	}
	return 0;
}

START_TEST(callback_reads_progress_and_cancels)
{
	struct cancel_state cancel_state = { .job = new_job("repartition threads=1 output=@out",
							    make_number_lines(500000)) };
	struct sherd_reader *reader;

	sherd_job_progress(cancel_state.job, &cancel_state.progress);
	ck_assert(!cancel_state.progress.step && !cancel_state.progress.bytes &&
		  cancel_state.progress.fraction < 0);
	ASSERT_OK(sherd_job_set_partitioner(cancel_state.job, cancel_at_half, &cancel_state, &err));
	ASSERT_FAILS(run_job(cancel_state.job), SHERD_CANCELLED, "interrupted");
	ck_assert_uint_lt(cancel_state.call_count, 400000);
	ck_assert_str_eq(cancel_state.progress.step, "repartition");
	ck_assert_uint_ge(cancel_state.progress.bytes, strlen(make_number_lines(250000)));
	ck_assert(cancel_state.progress.fraction > 0.1 && cancel_state.progress.fraction < 0.7);
	ASSERT_FAILS(sherd_reader_open(&reader, nullptr, "out", 0, &err), SHERD_FAILED, "@out");
}
END_TEST

/* Creates a job that cannot be serialised: it has a callback or an in-memory input. */
static struct sherd_job *new_unserializable_job(bool has_callback, const char *arguments)
{
	struct sherd_job *job;

	ASSERT_OK(run_job(new_job("cat output=in", make_number_lines(10000))));
	job = has_callback ? new_repartition("repartition <in number=10000", nullptr)
			   : new_job("ingest", make_number_lines(10000));
	add_arguments(job, arguments);
	return job;
}

START_TEST(slurm_and_resume_reject_callbacks_and_memory_input)
{
	ASSERT_FAILS(run_job(new_unserializable_job(_i, "output=@out executor=slurm")), SHERD_USAGE,
		     "does not support callbacks or in-memory inputs");
	ASSERT_FAILS(run_job(new_unserializable_job(_i, "output=@out resume=")), SHERD_USAGE,
		     "--resume cannot tell whether callbacks or in-memory inputs");
	ck_assert_int_eq(access(".sherd", F_OK), -1);
}
END_TEST

static void append_note(void *text, const char *note)
{
	text_buffer_printf(text, "%s\n", note);
}

START_TEST(repair_reports_unavailable_callbacks)
{
	struct text_buffer *notes = text_buffer_new();
	struct sherd_job *job = sherd_job_new();

	ASSERT_OK(run_job(new_unserializable_job(_i, "output=@out")));
	corrupt_data_file();
	sherd_job_on_note(job, append_note, notes);
	ck_assert_int_eq(sherd_job_repair(job, nullptr, true, &err), SHERD_DAMAGED);
	sherd_job_free(job);
	ck_assert_ptr_nonnull(strstr(text_buffer_finish(notes), "@out cannot be recomputed"));
	ck_assert_msg(strstr(notes->data, "function"), "%s", notes->data);
}
END_TEST

void add_job_tests(TCase *tests)
{
	tcase_add_test(tests, dataset_is_created_renamed_and_removed);
	tcase_add_test(tests, explain_has_no_side_effects);
	tcase_add_test(tests, usage_error_and_cancellation_have_distinct_statuses);
	tcase_add_test(tests, version_options_and_escaping_are_exported);
	tcase_add_test(tests, memory_input_is_parsed_like_a_file);
	tcase_add_test(tests, describe_reports_blocks_and_partitions);
	tcase_add_loop_test(tests, partitioner_assigns_records_and_preserves_order, 0, 2);
	tcase_add_test(tests, out_of_range_partition_fails);
	tcase_add_test(tests, callback_requires_its_step_and_excludes_options);
	tcase_add_test(tests, callback_reads_progress_and_cancels);
	tcase_add_loop_test(tests, slurm_and_resume_reject_callbacks_and_memory_input, 0, 2);
	tcase_add_loop_test(tests, repair_reports_unavailable_callbacks, 0, 2);
}
