/* Recomputes lost partitions from their job specs, and commits them only if their checksums match.
 */
#include <stdio.h>

#include "base/text.h"
#include "driver/verify_job.h"
#include "store/catalog.h"
#include "store/commit.h"

struct repair {
	struct verifier verifier;
	const struct option_list *options; /* The options of the repair job. */
	bool run_commands;
	struct buffer repaired; /* A struct dataset_check for each repaired dataset. */
};

struct source_search {
	const struct verifier *verifier;
	const struct job_argument *argument;
	char *name;
	bool found_damaged;
};

static bool is_damaged(const struct verifier *verifier, const char *name)
{
	const struct dataset_check *datasets =
		BUFFER_ITEMS(&verifier->datasets, struct dataset_check);

	for (size_t i = 0; i < BUFFER_COUNT(&verifier->datasets, struct dataset_check); i++)
		if (datasets[i].damaged_file_count && !strcmp(datasets[i].name, name))
			return true;
	return false;
}

/* Accepts any undamaged dataset with the identity, and prefers the one with the original name. */
static int match_source_identity(void *state, const struct manifest_entry *entry,
				 struct sherd_error *err)
{
	struct source_search *self = state;
	uint64_t identity;
	int rc = manifest_entry_get_identity(&self->verifier->store, entry, &identity, err);
	bool is_match = rc == 0 && identity == self->argument->identity;

	if (is_match && is_damaged(self->verifier, entry->name))
		self->found_damaged = true;
	else if (is_match && strcmp(self->name, self->argument->value) != 0)
		(void)snprintf(self->name, DATASET_NAME_MAX + 2, "@%s", entry->name);
	return rc == SHERD_DAMAGED ? 0 : rc;
}

static int find_source(void *state, const struct job_argument *argument, char *name,
		       struct sherd_error *err)
{
	struct verifier *verifier = state;
	struct source_search self = { .verifier = verifier, .argument = argument, .name = name };
	struct catalog catalog;
	int rc = catalog_open(&catalog, &verifier->store, LOCK_SHARED, err);

	name[0] = '\0';
	if (rc == 0)
		rc = catalog_visit(&catalog, nullptr, match_source_identity, &self, err);
	catalog_close(&catalog);
	if (rc < 0 || name[0])
		return rc;
	return self.found_damaged
		       ? fail_damaged(err, "its source %s is damaged too", argument->value)
		       : fail(err, "its source %s was changed or removed", argument->value);
}

/* Data files and segments are replaced only as a whole, so a segment that shares a file with a lost
 * segment is also lost. */
static int find_lost_segments(struct sherd_job *job, const struct dataset_check *dataset,
			      struct sherd_error *err)
{
	const struct manifest *manifest = &dataset->manifest;
	bool *lost =
		arena_alloc(&job->arena, MAX(manifest->segment_count, BLOCKS_MAX), sizeof *lost);
	bool has_changed = true;

	if (!lost)
		return fail_no_memory(err);
	memcpy(lost, dataset->lost_segments, manifest->segment_count);
	while (has_changed) {
		has_changed = false;
		for (const struct data_file *file = manifest->files;
		     file < manifest->files + manifest->file_count; file++) {
			size_t count = file->last_segment - file->first_segment + 1;
			bool *segments = lost + file->first_segment;

			if (memchr(segments, true, count) && memchr(segments, false, count)) {
				memset(segments, true, count);
				has_changed = true;
			}
		}
	}
	job->recovery.lost_segments = lost;
	return 0;
}

static int copy_resource_limits(const struct repair *self, struct sherd_job *job,
				struct sherd_error *err)
{
	static const enum job_option limits[] = { OPT_THREADS, OPT_MEMORY, OPT_TMP };

	for (size_t i = 0; i < COUNT_OF(limits); i++) {
		const struct option_spec *spec = &job_options[limits[i]];
		const char *value = get_option_string(self->options, spec);

		if (value)
			TRY(option_list_add(&job->options, spec, value, &job->arena, err));
	}
	return 0;
}

/* Reports `text` in several notices if it exceeds the maximum message length, so that it is never
 * truncated. */
static void report_full_text(const struct exec_context *context, const char *name,
			     const char *label, const char *text)
{
	/* Leaves capacity for the name and the label, and for every byte to be escaped as \xNN. */
	constexpr size_t max_chunk_size = (SHERD_MESSAGE_MAX - DATASET_NAME_MAX - 64) / 4;
	struct slice rest = slice_from_string(text);

	do {
		size_t size = 0;
		uint32_t code;

		while (size < MIN(rest.size, max_chunk_size)) {
			size_t length = utf8_decode(slice_skip(rest, size), &code);

			size += MAX(length, 1);
		}
		exec_context_notify(context, "@%s: %s: %.*s", name,
				    rest.data == text ? label : "continued", (int)size, rest.data);
		rest = slice_skip(rest, size);
	} while (rest.size);
}

/* Fails if the job has a map step, after reporting all that --run-commands would run. */
static int reject_commands(const struct exec_context *context, const struct sherd_job *job,
			   const char *name, struct sherd_error *err)
{
	bool has_commands = false;

	for (const struct step *step = job->first; step; step = step->next) {
		const char *command = find_step_command(step);

		if (command)
			report_full_text(context, name, "map command", command);
		has_commands |= command != nullptr;
	}
	if (!has_commands)
		return 0;
	report_full_text(context, name, "working directory", job->context.command_directory);
	return fail(err, "that needs --run-commands, which runs the map commands shown above");
}

static int recompute_dataset(struct repair *self, struct sherd_job *job,
			     const struct dataset_check *dataset, struct sherd_error *err)
{
	const struct job_spec *spec = &dataset->manifest.job_spec;
	struct store *store = &self->verifier.store;
	char output[DATASET_NAME_MAX + 2];

	if (!spec->argument_count)
		return fail(
			err,
			"it was made from a pipe, or with callback functions or in-memory inputs");
	TRY(job_deserialize(job, spec, find_source, &self->verifier, err));
	if (!self->run_commands)
		TRY(reject_commands(self->verifier.context, job, dataset->name, err));
	/* The dataset becomes no more readable than it was, even if its inputs have. */
	TRY(store_intersect_read_access(store, dataset->name, &job->lease.read_access, err));
	(void)snprintf(output, sizeof output, "@%s", dataset->name);
	TRY(job_set_option(job, "store", store->path, err));
	TRY(job_set_option(job, "output", output, err));
	TRY(job_set_option(job, "overwrite", nullptr, err));
	TRY(copy_resource_limits(self, job, err));
	job->recovery.repair_manifest = &dataset->manifest;
	TRY(find_lost_segments(job, dataset, err));
	return job_run(job, err);
}

/* Makes `dataset` reference the new data files of `repaired_name`, which has the same content. */
static int share_repaired_files(struct repair *self, const struct dataset_check *dataset,
				const char *repaired_name, struct sherd_error *err)
{
	struct store *store = &self->verifier.store;
	struct manifest manifest = dataset->manifest, repaired_manifest;
	struct lease lease = {};
	bool is_committed;
	int rc = dataset_load(&repaired_manifest, store, repaired_name, &lease,
			      &self->verifier.context->arena, err);

	if (rc == 0)
		rc = manifest_replace_files(&manifest, &repaired_manifest, err);
	if (rc == 0)
		rc = store_intersect_read_access(store, dataset->name, &lease.read_access, err);
	if (rc == 0)
		rc = store_commit(store, dataset->name, &manifest, REPLACE_SAME, &lease,
				  &is_committed, err);
	lease_release(&lease);
	return rc;
}

/* Datasets with equal content may derive from inputs with different permissions. */
static int have_same_read_access(const struct store *store, const char *const names[2],
				 struct sherd_error *err)
{
	struct read_access access[2] = {};

	for (size_t i = 0; i < COUNT_OF(access); i++)
		TRY(store_intersect_read_access(store, names[i], &access[i], err));
	return access[0].scope == access[1].scope && access[0].group == access[1].group;
}

static int repair_dataset(struct repair *self, const struct dataset_check *dataset,
			  struct sherd_error *err)
{
	struct sherd_job *job;
	int rc;

	for (size_t i = 0; i < BUFFER_COUNT(&self->repaired, struct dataset_check); i++) {
		const struct dataset_check *repaired =
			&BUFFER_ITEMS(&self->repaired, struct dataset_check)[i];

		if (manifest_hash_content(&repaired->manifest) !=
		    manifest_hash_content(&dataset->manifest))
			continue;
		rc = have_same_read_access(&self->verifier.store,
					   (const char *[]){ repaired->name, dataset->name }, err);
		if (rc)
			return rc < 0 ? rc
				      : share_repaired_files(self, dataset, repaired->name, err);
	}
	job = job_new();
	rc = job ? recompute_dataset(self, job, dataset, err) : fail_no_memory(err);
	job_free(job);
	return rc;
}

/* A job spec may reference the files of other datasets without reading them, so verify the result.
 */
static int verify_repaired_dataset(struct verifier *verifier, const char *name,
				   struct sherd_error *err)
{
	struct dataset_check repaired = { .name = name };
	struct lease lease = {};
	int rc = dataset_load(&repaired.manifest, &verifier->store, name, &lease,
			      &verifier->context->arena, err);

	if (rc == 0)
		rc = verify_files(&verifier->store, &repaired, verifier->workers, err);
	lease_release(&lease);
	return rc == 0 && repaired.damaged_file_count
		       ? fail_damaged(err, "a source of it is damaged too")
		       : rc;
}

/* A dataset may depend on another damaged one, so iterate until a pass repairs nothing. */
static int repair_all_datasets(struct repair *self, struct sherd_error *err)
{
	struct verifier *verifier = &self->verifier;
	struct dataset_check *datasets = BUFFER_ITEMS(&verifier->datasets, struct dataset_check);
	size_t count = BUFFER_COUNT(&verifier->datasets, struct dataset_check), previous_size;
	const char **reasons = arena_alloc(&verifier->context->arena, count, sizeof *reasons);
	bool *is_unrecoverable =
		arena_alloc(&verifier->context->arena, count, sizeof *is_unrecoverable);

	if (!reasons || !is_unrecoverable)
		return fail_no_memory(err);
	do {
		previous_size = self->repaired.size;
		for (size_t i = 0; i < count; i++) {
			int rc;

			if (!datasets[i].damaged_file_count || is_unrecoverable[i])
				continue;
			if (verifier->context->cancelled)
				return fail_cancelled(err);
			rc = repair_dataset(self, &datasets[i], err);
			if (rc == 0)
				rc = verify_repaired_dataset(verifier, datasets[i].name, err);
			is_unrecoverable[i] = rc < 0 && rc != SHERD_DAMAGED;
			if (rc < 0) {
				reasons[i] = arena_copy_string(&verifier->context->arena,
							       slice_from_string(err->message));
				continue;
			}
			datasets[i].damaged_file_count = 0;
			exec_context_notify(verifier->context, "@%s was repaired",
					    datasets[i].name);
			TRY(buffer_append(&self->repaired, &datasets[i], sizeof datasets[i], err));
		}
	} while (self->repaired.size > previous_size);
	for (size_t i = 0; i < count; i++)
		if (datasets[i].damaged_file_count && reasons[i])
			exec_context_notify(verifier->context, "@%s cannot be recomputed: %s",
					    datasets[i].name, reasons[i]);
	return 0;
}

static int repair_store(struct repair *self, const char *path, struct sherd_error *err)
{
	struct verifier *verifier = &self->verifier;
	int rc = store_open(&verifier->store, path, err);

	if (rc == SHERD_DAMAGED && (rc = store_restore_header(&verifier->store, err)) == 0)
		exec_context_notify(verifier->context, "restored %s", verifier->store.header_path);
	TRY(rc);
	if (verifier->store.exists)
		TRY(store_restore_manifests(&verifier->store, verifier->context, err));
	TRY(verifier_run(verifier, err));
	/* Release the lease, so that damaged files can be deleted as their datasets are repaired.
	 */
	lease_release(&verifier->lease);
	verifier->context->progress.step = "repair";
	verifier->context->progress.expected_bytes = verifier->context->progress.bytes = 0;
	return repair_all_datasets(self, err);
}

int sherd_job_repair(struct sherd_job *job, const char *name, bool run_commands,
		     struct sherd_error *err)
{
	struct repair self = { .options = &job->options, .run_commands = run_commands };
	int rc;

	TRY(job_init_verifier(job, name, &self.verifier, err));
	rc = repair_store(&self, get_option_string(&job->options, &job_options[OPT_STORE]), err);
	buffer_release(&self.repaired);
	return verifier_end(&self.verifier, rc,
			    name ? "repair with no @name repairs its sources too"
				 : "use rm to remove unrecoverable datasets",
			    err);
}
