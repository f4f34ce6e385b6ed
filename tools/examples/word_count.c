/* word_count FILE...: prints the ten most frequent words. A map function emits lowercase words. */
#include <ctype.h>
#include <sherd.h>
#include <stdio.h>

#define WORD_MAX 100

/* A word is a sequence of letters, truncated to WORD_MAX bytes. */
static int emit_words(struct sherd_bytes line, struct sherd_emitter *out)
{
	char word[WORD_MAX];
	size_t size = 0;

	for (size_t i = 0; i <= line.size; i++) {
		if (i < line.size && isalpha((unsigned char)line.data[i])) {
			if (size < WORD_MAX)
				word[size++] = (char)tolower((unsigned char)line.data[i]);
		} else if (size) {
			if (sherd_emit(out, word, size) < 0)
				return SHERD_FAILED;
			size = 0;
		}
	}
	return 0;
}

static int find_words(void *state, const struct sherd_batch *batch, struct sherd_emitter *out,
		      struct sherd_error *err)
{
	int rc = 0;

	(void)state;
	(void)err;
	for (size_t i = 0; i < batch->count && rc == 0; i++)
		rc = emit_words(batch->records[i], out);
	return rc;
}

int main(int argc, char **argv)
{
	struct sherd_error err = { "out of memory" };
	struct sherd_job *job = sherd_job_new();
	bool failed = !job || sherd_job_add_step(job, "map", &err);

	for (int i = 1; i < argc && !failed; i++)
		failed = sherd_job_add_operand(job, argv[i], &err);
	failed = failed || sherd_job_set(job, "format", "lines", &err) ||
		 sherd_job_set_map(job, find_words, NULL, &err) ||
		 sherd_job_add_step(job, "reduce", &err) ||
		 sherd_job_set(job, "count", NULL, &err) || sherd_job_add_step(job, "sort", &err) ||
		 sherd_job_set(job, "key", "2:nr,1", &err) ||
		 sherd_job_add_step(job, "head", &err) || sherd_job_run(job, &err);
	if (failed)
		(void)fprintf(stderr, "word_count: %s\n", err.message);
	sherd_job_free(job);
	return failed;
}
