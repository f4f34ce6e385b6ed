/*
 * libsherd: blocks, partitions and shuffles for big record files.
 *
 * This program prints how many records of a file have each value of the first field. Build it with
 * cc count.c $(pkg-config --cflags --libs sherd).
 *
 *	#include <sherd.h>
 *	#include <stdio.h>
 *
 *	int main(int argc, char **argv)
 *	{
 *		struct sherd_error err = { "out of memory" };
 *		struct sherd_job *job = sherd_job_new();
 *		bool failed = !job || sherd_job_add_step(job, "reduce", &err) ||
 *			      sherd_job_add_operand(job, argc > 1 ? argv[1] : "-", &err) ||
 *			      sherd_job_set(job, "key", "1", &err) ||
 *			      sherd_job_set(job, "count", NULL, &err) ||
 *			      sherd_job_add_step(job, "sort", &err) || sherd_job_run(job, &err);
 *
 *		if (failed)
 *			fprintf(stderr, "%s\n", err.message);
 *		sherd_job_free(job);
 *		return failed;
 *	}
 *
 * A job runs a chain of steps, which may call user-defined functions. A reader passes a dataset's
 * records to a callback. The sherd_store functions describe, rename and remove datasets.
 *
 * Errors: a call that can fail returns 0, or a negative status and a message in `err`, which must
 * not be NULL. The library never prints a message or exits.
 *
 * Memory: every call copies the strings and bytes that it is given. Data that the library passes to
 * a callback is valid until the callback returns. A `state` pointer is passed through unchanged.
 *
 * Threads: there is no global state, so threads may use different objects at once, also on one
 * store. Only one thread at a time may use an object, unless a function says otherwise. A job or a
 * reader runs on the calling thread and on internal threads, which have 1 MiB of stack, block all
 * signals, and have exited when the call returns.
 *
 * Signals: the library sets no handler. Ignore SIGPIPE and SIGXFSZ to get errors instead.
 * A map step with a command fails if SIGCHLD is ignored, or if the caller reaps the command.
 */
#ifndef SHERD_H
#define SHERD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

enum sherd_status {
	SHERD_FAILED = -1,
	SHERD_USAGE = -2,     /* Invalid steps, options or operands. */
	SHERD_DAMAGED = -3,   /* The store is damaged. */
	SHERD_CANCELLED = -4, /* sherd_job_cancel() was called. */
	SHERD_CLOSED = -5,    /* The reader of the output closed it. */
};

#define SHERD_MESSAGE_MAX 1024

/* The message is safe to show on a terminal. */
struct sherd_error {
	char message[SHERD_MESSAGE_MAX];
};

/* Receives a notice that is not an error. May be called on any of a job's threads. */
typedef void sherd_note_fn(void *state, const char *text);

const char *sherd_version(void);

/*
 * Returns the element of `names` that `input` is most likely a typo of, or NULL if none is close.
 */
const char *sherd_nearest(const char *input, const char *const *names, size_t count);

/*
 * Copies `text` to `buffer`, truncated to fit `capacity`, with control characters and invalid UTF-8
 * escaped as \xNN.
 */
void sherd_escape(char *buffer, size_t capacity, const char *text);

/* Records, as passed to callbacks. */

/* A byte string that is not NUL-terminated. */
struct sherd_bytes {
	const char *data;
	size_t size;
};

/* One or more consecutive records of one partition, in buffers that the library owns. */
struct sherd_batch {
	/* Without line terminators. The header is not a record. */
	const struct sherd_bytes *records;
	size_t count;
	struct sherd_bytes text; /* The same records concatenated, with their line terminators. */
	uint32_t partition;
	uint64_t first; /* Number of the first record in the dataset or the step's input, from 0. */
};

/*
 * Jobs: a chain of steps, from inputs to an output. Steps and options have the names and meanings
 * that they have on the command line, so without an "output" the result goes to standard output.
 */

struct sherd_job;

struct sherd_option {
	const char *name;
	char letter; /* The letter of the short option, or 0. */
	bool takes_value;
};

/*
 * Enumerates the options of all steps: sets `*option` to the one at `index`, counting from 0.
 * Returns false if `index` is past the last. A name may occur more than once.
 */
bool sherd_option_at(size_t index, struct sherd_option *option);

/* The kinds of name that a shell may offer to complete an argument. */
enum { SHERD_COMPLETE_FILES = 1, SHERD_COMPLETE_DIRECTORIES = 2, SHERD_COMPLETE_DATASETS = 4 };

/* The help text of an option. Later releases may append members. */
struct sherd_option_info {
	const char *name;
	char letter;		/* The short form, or 0. */
	const char *value_name; /* Such as "FILE", or NULL if the option takes no value. */
	const char *help;
	const char *const *choices; /* The accepted values, ending with NULL; or NULL. */
	unsigned completions;	    /* SHERD_COMPLETE_* flags. */
	const char *group;	    /* For an option of the whole job: its heading. */
};

/* The help text of a step. Later releases may append members. */
struct sherd_step_info {
	const char *name, *group, *usage, *summary, *description, *example;
	unsigned completions; /* SHERD_COMPLETE_* flags for its operands; 0 for any input. */
};

/* Returns the step with that index, counting from 0, or NULL past the last. */
const struct sherd_step_info *sherd_step_info_at(size_t index);

/* Returns an option of `step`, or of the whole job if `step` is NULL; NULL past the last. */
const struct sherd_option_info *sherd_option_info_at(const char *step, size_t index);

/* Returns NULL if out of memory. */
struct sherd_job *sherd_job_new(void);
/* Must not be called while the job runs. Accepts NULL. */
void sherd_job_free(struct sherd_job *job);

/* Appends a step, such as "sort", which reads the result of the previous step. */
int sherd_job_add_step(struct sherd_job *job, const char *name, struct sherd_error *err);

/* Adds an operand to the last step: an input ("@name", a path or "-"), or a value for lookup. */
int sherd_job_add_operand(struct sherd_job *job, const char *operand, struct sherd_error *err);

/*
 * Adds a copy of `data` as an input of the last step. It is read like a file without an extension:
 * set "format" unless the records are lines. Until the job is freed, the copy uses a file
 * descriptor and memory that the "memory" option does not count. Its name in messages is (memory).
 */
int sherd_job_add_memory(struct sherd_job *job, const void *data, size_t size,
			 struct sherd_error *err);

/* Sets an option of the job or of its last step, by its long name. A flag's value is NULL. */
int sherd_job_set(struct sherd_job *job, const char *option, const char *value,
		  struct sherd_error *err);

/*
 * Sets the callback for notices, such as a generated seed or skipped rows. By default notices are
 * discarded.
 */
void sherd_job_on_note(struct sherd_job *job, sherd_note_fn *note, void *state);

/*
 * A job can be run or explained only once. `*text` is the output of --explain, and is owned by the
 * job.
 */
int sherd_job_run(struct sherd_job *job, struct sherd_error *err);
int sherd_job_explain(struct sherd_job *job, const char **text, struct sherd_error *err);
/* The same as sherd_job_explain(), followed by the physical plan, as --explain --verbose prints. */
int sherd_job_explain_verbose(struct sherd_job *job, const char **text, struct sherd_error *err);

/*
 * Makes a running job, or a later run of it, return SHERD_CANCELLED promptly. No file or dataset is
 * left partly written. Safe to call in a signal handler and from any thread.
 */
void sherd_job_cancel(struct sherd_job *job);

struct sherd_progress {
	const char *step; /* Static name of the running step, or NULL before the first starts. */
	uint64_t bytes;	  /* Bytes that the job has read and moved so far. */
	double fraction; /* Estimated completed fraction of the job, 0 to 1; negative if unknown. */
};

/* Gets the progress of a running job. Safe to call from any thread. */
void sherd_job_progress(const struct sherd_job *job, struct sherd_progress *progress);

/*
 * User-defined functions. Each sherd_job_set_*() call below attaches one to the job's last step.
 *
 * A function is called on several threads concurrently and in unspecified order, unless "threads"
 * is 1. If its result depends only on its arguments, the job's result depends on neither threads
 * nor memory. It may call the library, but on its own job only sherd_job_cancel() and
 * sherd_job_progress().
 *
 * Other processes cannot access these functions or an in-memory input. A job with either therefore
 * rejects "resume" and the executor "slurm", and repair cannot recompute its dataset. A dataset
 * does not record a partitioning or sort order that a function produced.
 */

/* Collects the output records of a map function. */
struct sherd_emitter;

/* A negative result fails the job with the message that the function wrote to `err`. */
typedef int sherd_map_fn(void *state, const struct sherd_batch *batch, struct sherd_emitter *out,
			 struct sherd_error *err);

/*
 * Appends a copy of `record`, without a line terminator, to the batch's output. It must be one
 * complete record of the output format, or the job fails. A negative result means that the job
 * accepts no more records: return from the map function, whose return value is then ignored.
 */
int sherd_emit(struct sherd_emitter *out, const void *record, size_t size);

/*
 * For "map", instead of a command: each batch is replaced by the records that `map` emits. Batch
 * boundaries may vary between runs. By default the result has the input's format, and a table keeps
 * its columns and header. To change them, set "to" to the format, and "fields" to the new field
 * names ("word,count"), which become the header of a table.
 */
int sherd_job_set_map(struct sherd_job *job, sherd_map_fn *map, void *state,
		      struct sherd_error *err);

/*
 * Returns the record's partition. `record_number` counts records in the step's input. A result of
 * `partition_count` or more fails the job.
 */
typedef uint32_t sherd_partitioner_fn(void *state, struct sherd_bytes record,
				      uint64_t record_number, uint32_t partition_count);

/* For "repartition", which then accepts only "number". Each partition keeps the input order. */
int sherd_job_set_partitioner(struct sherd_job *job, sherd_partitioner_fn *partitioner, void *state,
			      struct sherd_error *err);

/*
 * Writes the record's key, which may contain any bytes, and returns its size. As with snprintf(), a
 * size of `capacity` or more means that the key did not fit: the function is then called again with
 * a larger buffer. The keys of one batch, of up to 32,768 records, may use 1/8 of "memory".
 */
typedef size_t sherd_key_fn(void *state, struct sherd_bytes record, char *key, size_t capacity);

/*
 * For any step that accepts "key", instead of that option. Keys compare as bytes. If a step outputs
 * the key, as reduce does, the field is named "key". A join applies the function to both inputs,
 * unless "right-key" is set.
 */
int sherd_job_set_key(struct sherd_job *job, sherd_key_fn *key, void *state,
		      struct sherd_error *err);

/*
 * Returns a negative value if `a` sorts before `b`, positive if after, and 0 to keep input order.
 */
typedef int sherd_comparator_fn(void *state, struct sherd_bytes a, struct sherd_bytes b);

/*
 * For "sort", which then accepts only "number". The sort can spill, but sorting by a key is faster.
 * If the comparator is inconsistent, the order is unspecified, but every record is still output
 * exactly once.
 */
int sherd_job_set_comparator(struct sherd_job *job, sherd_comparator_fn *comparator, void *state,
			     struct sherd_error *err);

/*
 * Implements `sherd worker` on a Slurm node: reads task requests from the job's coordinator on
 * standard input, runs them, and replies on standard output.
 */
int sherd_work(struct sherd_error *err);

/* Stores. A `store` of NULL means $SHERD_STORE, or else .sherd. Names are given without the @. */

struct sherd_block {
	uint64_t bytes, records;
	int64_t first_record; /* Offset of the first record that starts in the block, or -1. */
};

struct sherd_partition {
	uint64_t records, bytes, stored_bytes;
	const char *node; /* The Slurm node that wrote most of the partition, or NULL. */
};

struct sherd_ancestor {
	const char *step, *arguments;
	bool shuffled;
};

struct sherd_dataset {
	const char *name, *format;
	uint64_t records, bytes, stored_bytes;
	const char *partitioner, *key; /* NULL if the dataset is not partitioned by key. */
	const char *sorted_by;	       /* NULL if the dataset is not sorted. */
	const struct sherd_block *blocks;
	const struct sherd_partition *partitions;
	const char *const *files; /* Paths relative to the store. */
	const struct sherd_ancestor *lineage;
	size_t block_count, partition_count, file_count, lineage_count;
};

/*
 * `dataset` is valid until the callback returns. A negative result makes sherd_store_describe()
 * stop and return that status.
 */
typedef int sherd_dataset_fn(void *state, const struct sherd_dataset *dataset,
			     struct sherd_error *err);

/* Calls `visit` for the dataset `name`, or for every dataset in name order if `name` is NULL. */
int sherd_store_describe(const char *store, const char *name, sherd_dataset_fn *visit, void *state,
			 struct sherd_error *err);

/* Fails if `new_name` exists, unless `overwrite` is true. */
int sherd_store_rename(const char *store, const char *old_name, const char *new_name,
		       bool overwrite, struct sherd_error *err);

/* Removes all of the named datasets, or none if one does not exist. */
int sherd_store_remove(const char *store, const char *const *names, size_t count,
		       struct sherd_error *err);

/* Deletes the data that no dataset and no running job uses, and sets `*freed_bytes` to its size. */
int sherd_store_collect(const char *store, uint64_t *freed_bytes, struct sherd_error *err);

/*
 * Verifies every byte of the dataset `name`, or of all datasets if `name` is NULL. `job` must have
 * no steps, and cannot be run afterwards. It supplies the options "store", "threads" and "memory",
 * receives a notice for each fault, and supports sherd_job_progress() and sherd_job_cancel().
 */
int sherd_job_verify(struct sherd_job *job, const char *name, struct sherd_error *err);

/*
 * As sherd_job_verify(), but also rebuilds the catalogue and recomputes each damaged dataset from
 * its sources, spilling to "tmp". Recomputation reports no progress, and can be cancelled only
 * between datasets. A map's command runs only if `run_commands` is true. Returns SHERD_DAMAGED if
 * any damage remains.
 */
int sherd_job_repair(struct sherd_job *job, const char *name, bool run_commands,
		     struct sherd_error *err);

/* Readers: a snapshot of a dataset, which stays valid if the dataset is replaced or removed. */

struct sherd_reader;

/* `thread_count` threads read, verify and decompress batches; 0 means one for each core. */
int sherd_reader_open(struct sherd_reader **reader, const char *store, const char *name,
		      unsigned thread_count, struct sherd_error *err);
/* Accepts NULL. */
void sherd_reader_close(struct sherd_reader *reader);

/* Returns the number of partitions, which is at least 1. Partitions are numbered from 0. */
uint32_t sherd_reader_partitions(const struct sherd_reader *reader);

/* Returns the header with its line terminator, or empty if there is none. The reader owns it. */
struct sherd_bytes sherd_reader_header(const struct sherd_reader *reader);

/* A negative result stops the read with that status and the message written to `err`. */
typedef int sherd_batch_fn(void *state, const struct sherd_batch *batch, struct sherd_error *err);

#define SHERD_ALL_PARTITIONS UINT32_MAX

/*
 * Calls `visit` for each batch of `partition`, without copying, after verifying its checksum. Calls
 * are in order and never concurrent, but may be on any of the reader's threads. Partitions may be
 * read in any order and repeatedly.
 */
int sherd_reader_read(struct sherd_reader *reader, uint32_t partition, sherd_batch_fn *visit,
		      void *state, struct sherd_error *err);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
