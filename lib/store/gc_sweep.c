/* Mark and sweep over the data files of a store. */
#include "store/gc_sweep.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/worker_group.h"
#include "store/lease.h"
#include "store/lock_file.h"

constexpr int REMOVALS_PER_RENEWAL = 16;

struct sweep_state {
	const struct store *store;
	struct buffer referenced, writers;
	/* The checksum of each manifest whose files are in `referenced`. */
	struct buffer manifest_checksums;
	struct buffer unreferenced;
	atomic_uint_fast64_t freed_bytes;
	struct sherd_error *err;
};

int append_manifest_file_ids(const struct store *store, const struct manifest_entry *manifest_entry,
			     struct buffer *ids, struct sherd_error *err)
{
	struct arena arena = {};
	struct manifest manifest;
	int rc = manifest_decode_summary(manifest_entry->bytes, &store->id, &arena, &manifest,
					 manifest_entry->path, err);

	for (uint32_t i = 0; rc == 0 && i < manifest.file_count; i++)
		rc = buffer_append(ids, &manifest.files[i].id, sizeof(struct file_id), err);
	arena_release(&arena);
	return rc;
}

static int mark_manifest(void *state, const struct manifest_entry *manifest_entry,
			 struct sherd_error *err)
{
	struct sweep_state *sweep = state;
	uint64_t manifest_checksum =
		checksum(manifest_entry->bytes.data, manifest_entry->bytes.size, 0);

	TRY(buffer_append(&sweep->manifest_checksums, &manifest_checksum, sizeof manifest_checksum,
			  err));
	return append_manifest_file_ids(sweep->store, manifest_entry, &sweep->referenced, err);
}

static int compare_checksums(const void *a, const void *b)
{
	const uint64_t *x = a, *y = b;

	return (*x > *y) - (*x < *y);
}

/* The files of a catalogue entry are kept too, because repair can restore its manifest from it. */
static int mark_catalog_entry(void *state, const struct manifest_entry *manifest_entry,
			      struct sherd_error *err)
{
	struct sweep_state *sweep = state;
	uint64_t manifest_checksum =
		checksum(manifest_entry->bytes.data, manifest_entry->bytes.size, 0);

	if (bsearch(&manifest_checksum, sweep->manifest_checksums.data,
		    BUFFER_COUNT(&sweep->manifest_checksums, manifest_checksum),
		    sizeof manifest_checksum, compare_checksums))
		return 0;
	return append_manifest_file_ids(sweep->store, manifest_entry, &sweep->referenced, err);
}

static int compare_file_ids(const void *a, const void *b)
{
	const struct file_id *x = a, *y = b;

	if (x->writer_id != y->writer_id)
		return x->writer_id < y->writer_id ? -1 : 1;
	return (x->number > y->number) - (x->number < y->number);
}

static int add_if_unreferenced(struct sweep_state *sweep, struct file_id id)
{
	for (size_t i = 0; i < BUFFER_COUNT(&sweep->writers, uint64_t); i++)
		if (BUFFER_ITEMS(&sweep->writers, uint64_t)[i] == id.writer_id)
			return 0;
	if (bsearch(&id, sweep->referenced.data, BUFFER_COUNT(&sweep->referenced, id), sizeof id,
		    compare_file_ids))
		return 0;
	return buffer_append(&sweep->unreferenced, &id, sizeof id, sweep->err);
}

static int visit_data_file(void *state, const char *name)
{
	struct file_id id;

	return file_id_from_name(name, &id) ? add_if_unreferenced(state, id) : 0;
}

static int find_unreferenced_files(struct sweep_state *sweep, struct catalog *catalog,
				   const struct buffer *candidates)
{
	struct sherd_error *err = sweep->err;

	TRY(buffer_reserve(&sweep->referenced, 0, err));
	TRY(buffer_reserve(&sweep->manifest_checksums, 0, err));
	TRY(scan_leases(sweep->store, &sweep->writers, &sweep->referenced, err));
	TRY(store_read_manifests(sweep->store, mark_manifest, sweep, err));
	TRY(catalog_check_generation(catalog, err));
	qsort(sweep->manifest_checksums.data, BUFFER_COUNT(&sweep->manifest_checksums, uint64_t),
	      sizeof(uint64_t), compare_checksums);
	if (catalog->txn)
		TRY(catalog_visit(catalog, nullptr, mark_catalog_entry, sweep, err));
	qsort(sweep->referenced.data, BUFFER_COUNT(&sweep->referenced, struct file_id),
	      sizeof(struct file_id), compare_file_ids);
	if (!candidates)
		return store_list(sweep->store, DATA_DIRECTORY, visit_data_file, sweep, err);
	for (size_t i = 0; i < BUFFER_COUNT(candidates, struct file_id); i++)
		TRY(add_if_unreferenced(sweep, BUFFER_ITEMS(candidates, struct file_id)[i]));
	return 0;
}

static int remove_unreferenced_file(void *state, struct worker *worker, size_t number)
{
	struct sweep_state *sweep = state;
	char path[PATH_MAX];
	struct stat status;
	int exists;

	if ((number + 1) % REMOVALS_PER_RENEWAL == 0)
		lock_file_renew(sweep->store);
	TRY(store_format_data_path(sweep->store,
				   BUFFER_ITEMS(&sweep->unreferenced, struct file_id)[number], path,
				   &worker->error));
	exists = fs_exists(path, &status, &worker->error);
	if (exists <= 0)
		return exists;
	sweep->freed_bytes += (uint64_t)status.st_size;
	return fs_remove(path, &worker->error);
}

int gc_sweep(struct catalog *catalog, const struct buffer *candidates, unsigned threads,
	     uint64_t *freed_bytes, struct sherd_error *err)
{
	struct sweep_state sweep = { .store = catalog->store, .err = err };
	struct exec_context context = { .budget.thread_count = threads };
	struct worker_group *workers = nullptr;
	int rc = find_unreferenced_files(&sweep, catalog, candidates);

	if (rc == 0 && (rc = worker_group_new(&workers, &context, threads, err)) == 0)
		rc = worker_group_for_each(workers,
					   BUFFER_COUNT(&sweep.unreferenced, struct file_id),
					   remove_unreferenced_file, &sweep, err);
	worker_group_free(workers);
	*freed_bytes = sweep.freed_bytes;
	buffer_release(&sweep.referenced);
	buffer_release(&sweep.writers);
	buffer_release(&sweep.manifest_checksums);
	buffer_release(&sweep.unreferenced);
	return rc;
}
