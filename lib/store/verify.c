/* Verifies the data files of datasets, and reports the partitions that damage affects. */
#include "store/verify.h"

#include <inttypes.h>
#include <stdio.h>

#include "store/catalog.h"
#include "store/data_file_reader.h"

constexpr int MAX_REPORTED_PARTITIONS = 8;

/* The state for checking the data files of one dataset, one file at a time. */
struct file_check {
	const struct manifest *manifest;
	/*
	 * The first record number of each segment and partition, followed by the total record
	 * count.
	 */
	uint64_t *segment_starts, *partition_starts;
	atomic_bool *bad_partitions;
	struct progress *progress;
	bool is_structure_only;
	bool is_sequential; /* True if each file's records follow those of the previous file. */

	struct file_handle_cache handles;
	struct data_file_reader reader;
	uint64_t records_before; /* Number of records in the files before the current one. */
	atomic_bool has_damaged_chunk;
};

static void mark_records(const struct file_check *check, uint64_t first, uint64_t end)
{
	const uint64_t *starts = check->partition_starts;

	for (uint32_t p = 0; p < check->manifest->partition_count && starts[p] < end; p++)
		if (starts[p + 1] > MAX(first, starts[p]))
			check->bad_partitions[p] = true;
}

/*
 * Marks the partitions that may contain the current file's records [first, end), which are in the
 * segments first_segment..last_segment.
 */
static void mark_file_records(const struct file_check *check, uint64_t first, uint64_t end,
			      uint32_t first_segment, uint32_t last_segment)
{
	if (check->is_sequential)
		mark_records(check, check->records_before + first, check->records_before + end);
	else
		mark_records(check, check->segment_starts[first_segment],
			     check->segment_starts[last_segment + 1]);
}

static int check_chunk(void *state, struct worker *worker, size_t number)
{
	struct file_check *check = state;
	struct chunk chunk;
	char *bytes;
	int rc;

	TRY(data_file_read_entries(&check->reader, (uint32_t)number, 1, &chunk, &worker->error));
	if (!chunk.stored_size)
		return 0;
	if (check->progress)
		progress_add(check->progress, chunk.stored_size);
	TRY(scratch_alloc(worker, chunk.size, &bytes));
	rc = data_file_read_chunk(&check->reader, &chunk, worker, bytes);
	if (rc != SHERD_DAMAGED)
		return rc;
	check->has_damaged_chunk = true;
	mark_file_records(check, chunk.first_record, chunk.first_record + chunk.record_count,
			  chunk.segment, chunk.segment);
	return 0;
}

/* Formats the numbers of the marked partitions into `to`, and clears the marks. */
static void format_damaged_partitions(char *to, size_t capacity, const struct file_check *check)
{
	size_t length = 0, damaged_count = 0;

	to[0] = '\0';
	for (uint32_t p = 0; p < check->manifest->partition_count; p++)
		if (atomic_exchange(&check->bad_partitions[p], false) &&
		    damaged_count++ < MAX_REPORTED_PARTITIONS)
			length += (size_t)snprintf(to + length, capacity - length, "%s%" PRIu32,
						   length ? ", " : ", partition ", p);
	if (damaged_count > MAX_REPORTED_PARTITIONS)
		(void)snprintf(to + length, capacity - length, " and %zu more",
			       damaged_count - MAX_REPORTED_PARTITIONS);
}

/* Returns 1 if the file is damaged, after reporting it in a notice. */
static int check_file(struct file_check *check, const struct store *store, const char *name,
		      const struct data_file *file, struct worker_group *workers,
		      struct sherd_error *err)
{
	char partitions[160];
	int rc;

	file_handle_cache_init(&check->handles, false);
	rc = data_file_reader_open(&check->reader, store, file, &check->handles, err);
	check->has_damaged_chunk = false;
	if (rc == 0)
		rc = data_file_check_structure(&check->reader, store, err);
	if (rc == 0 && !check->is_structure_only)
		rc = worker_group_for_each(workers, file->chunk_count, check_chunk, check, err);
	data_file_reader_close(&check->reader);
	file_handle_cache_release(&check->handles);
	if (rc != SHERD_DAMAGED && (rc < 0 || !check->has_damaged_chunk))
		return rc;
	if (rc == 0)
		error_set_message(err, 0, "%s is damaged", check->reader.path);
	else
		mark_file_records(check, 0, file->record_count, file->first_segment,
				  file->last_segment);
	format_damaged_partitions(partitions, sizeof partitions, check);
	exec_context_notify(get_main_worker(workers)->context, "@%s%s: %s", name, partitions,
			    err->message);
	return 1;
}

int verify_files(const struct store *store, struct dataset_check *dataset,
		 struct worker_group *workers, struct sherd_error *err)
{
	const struct manifest *manifest = &dataset->manifest;
	struct arena *arena = &get_main_worker(workers)->context->arena;
	struct file_check check = {
		.manifest = manifest,
		.segment_starts =
			arena_alloc(arena, (size_t)manifest->segment_count + 1, sizeof(uint64_t)),
		.partition_starts =
			arena_alloc(arena, (size_t)manifest->partition_count + 1, sizeof(uint64_t)),
		.bad_partitions =
			arena_alloc(arena, manifest->partition_count, sizeof(atomic_bool)),
		.progress = dataset->progress,
		.is_structure_only = dataset->is_structure_only,
		.is_sequential = true,
	};

	dataset->lost_segments = arena_alloc(arena, manifest->segment_count, sizeof(bool));
	if (!dataset->lost_segments || !check.segment_starts || !check.partition_starts ||
	    !check.bad_partitions)
		return fail_no_memory(err);
	for (uint32_t i = 0; i < manifest->segment_count; i++)
		check.segment_starts[i + 1] =
			check.segment_starts[i] + manifest->segments[i].record_count;
	for (uint32_t i = 0; i < manifest->partition_count; i++)
		check.partition_starts[i + 1] =
			check.partition_starts[i] + manifest->partitions[i].record_count;
	for (uint32_t i = 1; i < manifest->file_count; i++)
		check.is_sequential &=
			manifest->files[i].first_segment >= manifest->files[i - 1].last_segment;
	for (uint32_t i = 0; i < manifest->file_count; i++) {
		int damaged =
			check_file(&check, store, dataset->name, &manifest->files[i], workers, err);

		TRY(damaged);
		dataset->damaged_file_count += (size_t)damaged;
		for (uint32_t segment = manifest->files[i].first_segment;
		     damaged && segment <= manifest->files[i].last_segment; segment++)
			dataset->lost_segments[segment] = true;
		check.records_before += manifest->files[i].record_count;
	}
	return 0;
}

static bool is_selected(const struct verifier *self, const struct manifest_entry *manifest_entry)
{
	return !self->dataset_name || !strcmp(manifest_entry->name, self->dataset_name);
}

static int report_if_missing(void *state, const struct manifest_entry *manifest_entry,
			     struct sherd_error *err)
{
	struct verifier *self = state;
	struct stat status;
	int exists = is_selected(self, manifest_entry)
			     ? fs_exists(manifest_entry->path, &status, err)
			     : 1;

	if (!exists) {
		exec_context_notify(self->context, "@%s: %s is missing", manifest_entry->name,
				    manifest_entry->path);
		self->damaged_manifest_count++;
	}
	return exists;
}

static int add_dataset(void *state, const struct manifest_entry *manifest_entry,
		       struct sherd_error *err)
{
	struct verifier *self = state;
	struct arena *arena = &self->context->arena;
	struct dataset_check dataset = { .progress = &self->context->progress };
	int rc;

	dataset.name = arena_copy_string(arena, slice_from_string(manifest_entry->name));
	if (!dataset.name)
		return fail_no_memory(err);
	rc = manifest_decode(manifest_entry->bytes, &self->store.id, arena, &dataset.manifest,
			     manifest_entry->path, err);
	if (rc == SHERD_DAMAGED) {
		exec_context_notify(self->context, "@%s: %s", manifest_entry->name, err->message);
		self->damaged_manifest_count++;
		return 0;
	}
	TRY(rc);
	for (uint32_t i = 0; i < dataset.manifest.file_count; i++)
		dataset.progress->expected_bytes += dataset.manifest.files[i].index_offset;
	TRY(lease_pin(&self->lease, &self->store, &dataset.manifest, err));
	return buffer_append(&self->datasets, &dataset, sizeof dataset, err);
}

int verifier_run(struct verifier *self, struct sherd_error *err)
{
	struct catalog catalog;
	int rc = catalog_open(&catalog, &self->store, LOCK_SHARED, err);

	if (rc == 0)
		rc = catalog_visit(&catalog, nullptr, report_if_missing, self, err);
	if (rc == 0 && self->store.exists)
		rc = self->dataset_name
			     ? store_read_manifest(&self->store, self->dataset_name, add_dataset,
						   self, err)
			     : store_read_manifests(&self->store, add_dataset, self, err);
	catalog_close(&catalog);
	TRY(rc);
	if (self->dataset_name && !self->datasets.size && !self->damaged_manifest_count)
		return fail_no_dataset(err, &self->store, self->dataset_name);
	if (!self->store.exists)
		exec_context_notify(self->context, "there is no store in %s", self->store.path);
	TRY(worker_group_new(&self->workers, self->context, self->context->budget.thread_count,
			     err));
	for (size_t i = 0; i < BUFFER_COUNT(&self->datasets, struct dataset_check); i++)
		TRY(verify_files(&self->store,
				 &BUFFER_ITEMS(&self->datasets, struct dataset_check)[i],
				 self->workers, err));
	return 0;
}

int verifier_end(struct verifier *self, int status, const char *advice, struct sherd_error *err)
{
	size_t damaged = self->damaged_manifest_count;

	for (size_t i = 0; i < BUFFER_COUNT(&self->datasets, struct dataset_check); i++)
		damaged +=
			BUFFER_ITEMS(&self->datasets, struct dataset_check)[i].damaged_file_count >
			0;
	lease_release(&self->lease);
	worker_group_free(self->workers);
	buffer_release(&self->datasets);
	arena_release(&self->context->arena);
	if (status < 0 || !damaged)
		return status;
	return fail_damaged(err, "%s has %zu damaged dataset%s (%s)", self->store.path, damaged,
			    damaged == 1 ? "" : "s", advice);
}
