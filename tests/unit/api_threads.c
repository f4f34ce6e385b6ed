/* Tests that the library coexists with a program's threads, signal handlers and output. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api.h"

constexpr int RECORD_COUNT = 60000;
constexpr int ITERATION_COUNT = 4;

static int compare_descending(void *, struct sherd_bytes a, struct sherd_bytes b)
{
	return (int)parse_leading_number(b) - (int)parse_leading_number(a);
}

/* Repeatedly creates, reads and removes dataset `name`, in a store that another thread uses. */
static void *create_and_remove_dataset(void *name)
{
	const char *input = make_number_lines(RECORD_COUNT), *dataset = (const char *)name + 1;
	struct text_buffer *expected = text_buffer_new();
	uint64_t freed_bytes;

	for (unsigned i = RECORD_COUNT; i--;)
		text_buffer_printf(expected, "%u\n%s", i, i == RECORD_COUNT / 2 ? "|" : "");
	text_buffer_finish(expected);
	for (unsigned iteration = 0; iteration < ITERATION_COUNT; iteration++) {
		struct sherd_job *job = new_job("shuffle threads=2", input);

		add_arguments(job, "sort number=2");
		ASSERT_OK(sherd_job_set_comparator(job, compare_descending, nullptr, &err));
		ASSERT_OK(sherd_job_set(job, "output", name, &err));
		ASSERT_OK(run_job(job));
		expect_valid_dataset(nullptr, dataset);
		expect_dataset(dataset, expected->data);
		ASSERT_OK(sherd_store_remove(nullptr, &dataset, 1, &err));
		ASSERT_OK(sherd_store_collect(nullptr, &freed_bytes, &err));
	}
	return nullptr;
}

START_TEST(two_threads_use_one_store_concurrently)
{
	pthread_t other_thread;

	ck_assert_int_eq(
		pthread_create(&other_thread, nullptr, create_and_remove_dataset, "@theirs"), 0);
	create_and_remove_dataset("@ours");
	ck_assert_int_eq(pthread_join(other_thread, nullptr), 0);
}
END_TEST

static int emit_until_stopped(void *has_started, const struct sherd_batch *,
			      struct sherd_emitter *out, struct sherd_error *)
{
	*(atomic_bool *)has_started = true;
	while (sherd_emit(out, "y", 1) == 0)
		continue;
	return 0;
}

struct monitor_state {
	struct sherd_job *job;
	atomic_bool has_started;
	struct sherd_progress progress;
};

static void *poll_progress_and_cancel(void *state)
{
	struct monitor_state *monitor_state = state;

	for (bool has_started = false; !has_started; usleep(1000)) {
		has_started = monitor_state->has_started;
		sherd_job_progress(monitor_state->job, &monitor_state->progress);
	}
	sherd_job_cancel(monitor_state->job);
	return nullptr;
}

START_TEST(another_thread_reads_progress_and_cancels)
{
	struct monitor_state monitor_state = { .job = new_job("map output=/dev/null", "abc\n") };
	pthread_t monitor_thread;

	ASSERT_OK(sherd_job_set_map(monitor_state.job, emit_until_stopped,
				    &monitor_state.has_started, &err));
	ck_assert_int_eq(
		pthread_create(&monitor_thread, nullptr, poll_progress_and_cancel, &monitor_state),
		0);
	ASSERT_FAILS(sherd_job_run(monitor_state.job, &err), SHERD_CANCELLED, "interrupted");
	ck_assert_int_eq(pthread_join(monitor_thread, nullptr), 0);
	ck_assert_str_eq(monitor_state.progress.step, "map");
	ck_assert_uint_eq(monitor_state.progress.bytes, 4);
	sherd_job_free(monitor_state.job);
}
END_TEST

struct signal_state {
	void (*handlers[SIGSYS + 1])(int);
	int blocked[SIGSYS + 1];
};

static void get_signal_state(struct signal_state *signals)
{
	struct sigaction action;
	sigset_t mask;

	memset(signals, 0, sizeof *signals);
	ck_assert_int_eq(pthread_sigmask(SIG_BLOCK, nullptr, &mask), 0);
	for (int number = 1; number <= SIGSYS; number++) {
		ck_assert_int_eq(sigaction(number, nullptr, &action), 0);
		signals->handlers[number] = action.sa_handler;
		signals->blocked[number] = sigismember(&mask, number);
	}
}

START_TEST(library_prints_nothing_and_preserves_signal_state)
{
	struct sherd_job *job = new_job("shuffle threads=2", make_number_lines(RECORD_COUNT));
	struct signal_state before, after;
	struct stat output_stat;

	ck_assert(freopen("printed", "w", stdout) && dup2(fileno(stdout), STDERR_FILENO) >= 0);
	get_signal_state(&before);
	add_arguments(job, "map command=cat count");
	expect_result(job, "60000\n");
	ASSERT_FAILS(run_job(new_job("sort key=1:n", "x\n")), SHERD_FAILED,
		     ":1: field \"1\" is not a");
	get_signal_state(&after);
	ck_assert_mem_eq(&before, &after, sizeof before);
	ck_assert(fflush(nullptr) == 0 && stat("printed", &output_stat) == 0 &&
		  output_stat.st_size == 0);
}
END_TEST

void add_thread_tests(TCase *tests)
{
	tcase_add_test(tests, two_threads_use_one_store_concurrently);
	tcase_add_test(tests, another_thread_reads_progress_and_cancels);
	tcase_add_test(tests, library_prints_nothing_and_preserves_signal_state);
}
