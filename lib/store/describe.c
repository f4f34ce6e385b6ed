/* Converts manifests to the public API's struct sherd_dataset. */
#include "data/dialect.h"
#include "data/key_format.h"
#include "store/catalog.h"

/* Tasks rotate over the nodes, so the first producers of a merged partition include every node. */
constexpr int MAX_CANDIDATE_NODES = 1024;

struct describe_request {
	const struct store *store;
	sherd_dataset_fn *visit;
	void *state;
	/* Array of struct manifest_entry, whose contents are allocated in `arena`. */
	struct buffer entries;
	struct arena arena;
};

static int copy_manifest_entry(void *state, const struct manifest_entry *manifest_entry,
			       struct sherd_error *err)
{
	struct describe_request *request = state;
	struct manifest_entry copy = {
		.name = arena_copy_string(&request->arena, slice_from_string(manifest_entry->name)),
		.path = arena_copy_string(&request->arena, slice_from_string(manifest_entry->path)),
		.bytes = { arena_copy_string(&request->arena, manifest_entry->bytes),
			   manifest_entry->bytes.size },
	};

	if (!copy.name || !copy.path || !copy.bytes.data)
		return fail_no_memory(err);
	return buffer_append(&request->entries, &copy, sizeof copy, err);
}

/* Returns the node that produced the most of the records [start, end) of producers first..last. */
static const char *find_main_producer(const struct producer_node *first,
				      const struct producer_node *last, uint64_t start,
				      uint64_t end)
{
	const char *best = nullptr;
	uint64_t max_record_count = 0;

	for (const struct producer_node *node = first;
	     node <= last && node < first + MAX_CANDIDATE_NODES; node++) {
		uint64_t run_start = 0, sum = 0;

		for (const struct producer_node *producer = first; producer <= last;
		     run_start += producer++->record_count)
			if (!strcmp(producer->node, node->node))
				sum += MIN(run_start + producer->record_count, end) -
				       MAX(run_start, start);
		best = sum > max_record_count ? node->node : best;
		max_record_count = MAX(max_record_count, sum);
	}
	return best;
}

/* A producer covers one original partition, which split or coalesce may since have redivided. */
static void assign_partition_nodes(struct sherd_partition *partitions,
				   const struct manifest *manifest)
{
	const struct producer_node *producer = manifest->producers,
				   *end = producer + manifest->producer_count;
	/* Records of `producer` that earlier partitions contain. */
	uint64_t consumed_count = 0;

	for (uint32_t p = 0; p < manifest->partition_count && producer < end; p++) {
		uint64_t end_record = consumed_count + partitions[p].records, preceding_count = 0;
		const struct producer_node *last = producer;

		if (!partitions[p].records) {
			partitions[p].node = producer->record_count ? nullptr : producer++->node;
		} else {
			for (; last + 1 < end && preceding_count + last->record_count < end_record;
			     last++)
				preceding_count += last->record_count;
			partitions[p].node =
				find_main_producer(producer, last, consumed_count, end_record);
			consumed_count = end_record - preceding_count < last->record_count
						 ? end_record - preceding_count
						 : 0;
			producer = last + !consumed_count;
		}
		partitions[p].node =
			partitions[p].node && *partitions[p].node ? partitions[p].node : nullptr;
	}
}

static int describe_tables(struct sherd_dataset *dataset, const struct manifest *manifest,
			   struct arena *arena, struct sherd_error *err)
{
	struct sherd_block *blocks = arena_alloc(arena, manifest->block_count, sizeof *blocks);
	struct sherd_partition *partitions =
		arena_alloc(arena, manifest->partition_count, sizeof *partitions);
	struct sherd_ancestor *lineage =
		arena_alloc(arena, manifest->lineage_count, sizeof *lineage);
	const char **files = arena_alloc(arena, manifest->file_count, sizeof *files);

	if (!blocks || !partitions || !lineage || !files)
		return fail_no_memory(err);
	for (const struct block *b = manifest->blocks; dataset->block_count < manifest->block_count;
	     b++)
		blocks[dataset->block_count++] =
			(struct sherd_block){ .bytes = b->bytes,
					      .records = b->record_count,
					      .first_record = (int64_t)b->first_record };
	for (const struct partition_stats *p = manifest->partitions;
	     dataset->partition_count < manifest->partition_count; p++)
		partitions[dataset->partition_count++] =
			(struct sherd_partition){ .records = p->record_count,
						  .bytes = p->bytes,
						  .stored_bytes = p->stored_bytes };
	for (const struct ancestor *a = manifest->lineage;
	     dataset->lineage_count < manifest->lineage_count; a++)
		lineage[dataset->lineage_count++] = (struct sherd_ancestor){
			.step = a->step, .arguments = a->arguments, .shuffled = a->is_shuffled
		};
	for (; dataset->file_count < manifest->file_count; dataset->file_count++) {
		char name[FILE_NAME_MAX];

		file_id_format_name(name, manifest->files[dataset->file_count].id);
		files[dataset->file_count] = arena_printf(arena, DATA_DIRECTORY "/%s", name);
		if (!files[dataset->file_count])
			return fail_no_memory(err);
	}
	if (manifest->producer_count)
		assign_partition_nodes(partitions, manifest);
	dataset->blocks = blocks;
	dataset->partitions = partitions;
	dataset->lineage = lineage;
	dataset->files = files;
	return 0;
}

static int describe_dataset(const struct describe_request *request,
			    const struct manifest_entry *manifest_entry, struct arena *arena,
			    struct sherd_error *err)
{
	const struct partition_layout *layout;
	struct sherd_dataset dataset;
	struct manifest manifest;
	struct partition_stats total;

	TRY(manifest_decode(manifest_entry->bytes, &request->store->id, arena, &manifest,
			    manifest_entry->path, err));
	layout = &manifest.layout;
	total = sum_partition_stats(manifest.partitions, manifest.partition_count);
	dataset = (struct sherd_dataset){
		.name = manifest_entry->name,
		.format = get_format_name(manifest.dialect.format),
		.records = total.record_count,
		.bytes = total.bytes,
		.stored_bytes = total.stored_bytes,
		.partitioner =
			layout->partitioner ? partitioner_names[layout->partitioner] : nullptr,
	};
	if (layout->partitioner)
		TRY(key_format_with_names(&dataset.key, layout->key, &manifest.dialect, arena,
					  err));
	if (layout->order == ORDER_SORTED)
		TRY(key_format_with_names(&dataset.sorted_by, layout->order_key, &manifest.dialect,
					  arena, err));
	TRY(describe_tables(&dataset, &manifest, arena, err));
	return request->visit(request->state, &dataset, err);
}

int sherd_store_describe(const char *path, const char *name, sherd_dataset_fn *visit, void *state,
			 struct sherd_error *err)
{
	struct store store;
	struct describe_request request = { .store = &store, .visit = visit, .state = state };
	struct catalog catalog;
	int rc;

	TRY(store_open(&store, path, err));
	rc = catalog_open(&catalog, &store, LOCK_SHARED, err);
	if (rc == 0)
		rc = catalog_visit(&catalog, name, copy_manifest_entry, &request, err);
	/* The visitor may block on a pipe, so release the store lock before calling it. */
	catalog_close(&catalog);
	for (size_t i = 0; rc >= 0 && i < BUFFER_COUNT(&request.entries, struct manifest_entry);
	     i++) {
		struct arena arena = {};

		rc = describe_dataset(&request,
				      &BUFFER_ITEMS(&request.entries, struct manifest_entry)[i],
				      &arena, err);
		arena_release(&arena);
	}
	buffer_release(&request.entries);
	arena_release(&request.arena);
	return MIN(rc, 0);
}
