/* Encodes, decodes and hashes manifests. format/README.md specifies the payload. */
#include "format/manifest.h"

#include "base/hash.h"
#include "format/serializer.h"

const char *const partitioner_names[] = {
	[PARTITIONER_NONE] = "",
	[PARTITIONER_HASH] = "hash",
	[PARTITIONER_RANGE] = "range",
	[PARTITIONER_FIELD] = "field",
	[PARTITIONER_SPARK_RDD] = "spark-rdd",
	[PARTITIONER_SPARK_SQL] = "spark-sql",
	[PARTITIONER_SPARK_SQL_EMPTY_AS_NULL] = "spark-sql",
	[PARTITIONER_ROUND_ROBIN] = "round-robin",
	[PARTITIONER_RANDOM] = "random",
	[PARTITIONER_FRACTIONS] = nullptr,
};

static void serialize_column_name(struct serializer *serializer, void *name)
{
	serialize_bytes(serializer, name);
}

static void serialize_dialect(struct serializer *serializer, struct dialect *dialect)
{
	uint32_t name_count = dialect->names ? dialect->column_count : 0;

	dialect->format =
		(enum format)serialize_number(serializer, dialect->format, FORMAT_COUNT - 1);
	dialect->separator =
		(unsigned)serialize_number(serializer, dialect->separator, SEPARATOR_BLANKS);
	serialize_bytes(serializer, &dialect->record_end);
	serialize_u32(serializer, &dialect->record_size);
	dialect->decimal_mark = (enum decimal_mark)serialize_number(
		serializer, dialect->decimal_mark, MARK_COUNT - 1);
	serialize_bytes(serializer, &dialect->header);
	serialize_u32(serializer, &dialect->column_count);
	SERIALIZE_LIST(serializer, dialect->names, name_count, serialize_column_name);
	serialize_bool(serializer, &dialect->has_wide_first_field);
	serializer->is_malformed |= (name_count && name_count != dialect->column_count) ||
				    !dialect->record_end.size ||
				    dialect->record_end.size > RECORD_END_MAX;
}

static void serialize_layout(struct serializer *serializer, struct partition_layout *layout)
{
	layout->partitioner = (enum partitioner)serialize_number(serializer, layout->partitioner,
								 PARTITIONER_ROUND_ROBIN - 1);
	serialize_string(serializer, &layout->key);
	layout->order = (enum order)serialize_number(serializer, layout->order, ORDER_COUNT - 1);
	serialize_string(serializer, &layout->order_key);
}

static void serialize_segment(struct serializer *serializer, void *item)
{
	struct segment *segment = item;

	serialize_u64(serializer, &segment->record_count);
	serialize_u64(serializer, &segment->bytes);
	serialize_string(serializer, &segment->name);
	serialize_u64(serializer, &segment->crc);
}

static void serialize_data_file(struct serializer *serializer, void *item)
{
	struct data_file *file = item;

	serialize_u64(serializer, &file->id.writer_id);
	serialize_u32(serializer, &file->id.number);
	serialize_bool(serializer, &file->id.is_compressed);
	serialize_u64(serializer, &file->index_offset);
	serialize_u64(serializer, &file->record_count);
	serialize_u32(serializer, &file->chunk_count);
	serialize_u32(serializer, &file->segment_base);
	serialize_u32(serializer, &file->first_segment);
	serialize_u32(serializer, &file->last_segment);
}

static void serialize_block(struct serializer *serializer, void *item)
{
	struct block *block = item;

	serialize_u64(serializer, &block->bytes);
	serialize_u64(serializer, &block->record_count);
	block->first_record = serialize_number(serializer, block->first_record + 1, UINT64_MAX) - 1;
}

static void serialize_partition(struct serializer *serializer, void *item)
{
	struct partition_stats *partition = item;

	serialize_u64(serializer, &partition->record_count);
	serialize_u64(serializer, &partition->bytes);
	serialize_u64(serializer, &partition->stored_bytes);
}

static void serialize_ancestor(struct serializer *serializer, void *item)
{
	struct ancestor *ancestor = item;

	serialize_string(serializer, &ancestor->step);
	serialize_string(serializer, &ancestor->arguments);
	serialize_bool(serializer, &ancestor->is_shuffled);
}

static void serialize_job_argument(struct serializer *serializer, void *item)
{
	struct job_argument *argument = item;

	argument->kind = (enum argument_kind)serialize_number(serializer, argument->kind,
							      JOB_ARGUMENT_DATASET);
	serialize_string(serializer, &argument->name);
	serialize_string(serializer, &argument->value);
	serialize_u64(serializer, &argument->identity);
}

static void serialize_job_spec(struct serializer *serializer, void *item)
{
	struct job_spec *spec = item;

	serialize_string(serializer, &spec->directory);
	SERIALIZE_LIST(serializer, spec->arguments, spec->argument_count, serialize_job_argument);
}

static void serialize_producer(struct serializer *serializer, void *item)
{
	struct producer_node *producer = item;

	serialize_u64(serializer, &producer->record_count);
	serialize_string(serializer, &producer->node);
}

void serialize_fingerprint(struct serializer *serializer, struct fingerprint *fingerprint)
{
	serialize_u64(serializer, &fingerprint->job);
	serialize_u64(serializer, &fingerprint->inputs);
}

struct partition_stats sum_partition_stats(const struct partition_stats *partitions, size_t count)
{
	struct partition_stats sum = {};

	for (size_t i = 0; i < count; i++) {
		sum.record_count += partitions[i].record_count;
		sum.bytes += partitions[i].bytes;
		sum.stored_bytes += partitions[i].stored_bytes;
	}
	return sum;
}

static bool is_manifest_consistent(const struct manifest *manifest)
{
	uint64_t records =
		sum_partition_stats(manifest->partitions, manifest->partition_count).record_count;
	uint64_t segment_records = 0, file_records = 0;

	for (uint32_t i = 0; i < manifest->segment_count; i++)
		segment_records += manifest->segments[i].record_count;
	for (uint32_t i = 0; i < manifest->file_count; i++) {
		const struct data_file *file = &manifest->files[i];

		if (!file->chunk_count || file->first_segment > file->last_segment ||
		    file->last_segment >= manifest->segment_count)
			return false;
		file_records += file->record_count;
	}
	return manifest->block_size && manifest->partition_count && segment_records == records &&
	       file_records == records;
}

/* Like serialize_list(), but discards the items if serializer->skips_tables is set. */
static void *serialize_table(struct serializer *serializer, void *items, uint32_t *count,
			     size_t size, serialize_fn *serialize_item)
{
	union {
		struct segment segment;
		struct block block;
		struct partition_stats stats;
		struct producer_node producer;
	} discarded = {};

	if (!serializer->skips_tables)
		return serialize_list(serializer, items, count, size, serialize_item);
	for (uint64_t remaining = serialize_number(serializer, 0, serializer->input.size);
	     remaining; remaining--)
		serialize_item(serializer, &discarded);
	return nullptr;
}

#define SERIALIZE_TABLE(serializer, items, count, serialize_item) \
	(items) = serialize_table(serializer, items, &(count), sizeof *(items), serialize_item)

void serialize_manifest(struct serializer *serializer, struct manifest *manifest,
			bool has_producers)
{
	serialize_dialect(serializer, &manifest->dialect);
	serialize_layout(serializer, &manifest->layout);
	serialize_u64(serializer, &manifest->block_size);
	SERIALIZE_TABLE(serializer, manifest->segments, manifest->segment_count, serialize_segment);
	SERIALIZE_LIST(serializer, manifest->files, manifest->file_count, serialize_data_file);
	SERIALIZE_TABLE(serializer, manifest->blocks, manifest->block_count, serialize_block);
	SERIALIZE_TABLE(serializer, manifest->partitions, manifest->partition_count,
			serialize_partition);
	SERIALIZE_LIST(serializer, manifest->lineage, manifest->lineage_count, serialize_ancestor);
	serialize_job_spec(serializer, &manifest->job_spec);
	serialize_fingerprint(serializer, &manifest->fingerprint);
	if (has_producers && serializer_has_more(serializer)) {
		SERIALIZE_TABLE(serializer, manifest->producers, manifest->producer_count,
				serialize_producer);
		for (uint32_t i = 0; i < manifest->file_count; i++)
			serialize_u64(serializer, &manifest->files[i].line_base);
	}
	serializer->is_malformed |= !serializer->is_out_of_memory && !serializer->skips_tables &&
				    !is_manifest_consistent(manifest);
}

/* Only a dataset that was produced on Slurm stores producers and line bases. */
static void serialize_dataset_manifest(struct serializer *serializer, void *item)
{
	struct manifest *manifest = item;

	serialize_manifest(serializer, manifest, !serializer->output || manifest->producer_count);
}

int manifest_encode(struct buffer *to, const struct store_id *store,
		    const struct manifest *manifest, struct sherd_error *err)
{
	struct manifest copy = *manifest;

	return serializer_encode(to, KIND_MANIFEST, store, serialize_dataset_manifest, &copy, err);
}

int manifest_decode(struct slice bytes, const struct store_id *store, struct arena *arena,
		    struct manifest *manifest, const char *path, struct sherd_error *err)
{
	*manifest = (struct manifest){};
	return serializer_decode(bytes, KIND_MANIFEST, store, (struct serializer){ .arena = arena },
				 serialize_dataset_manifest, manifest, path, err);
}

int manifest_decode_summary(struct slice bytes, const struct store_id *store, struct arena *arena,
			    struct manifest *manifest, const char *path, struct sherd_error *err)
{
	*manifest = (struct manifest){};
	return serializer_decode(bytes, KIND_MANIFEST, store,
				 (struct serializer){ .arena = arena, .skips_tables = true },
				 serialize_dataset_manifest, manifest, path, err);
}

int job_spec_encode(struct buffer *to, const struct job_spec *spec, struct sherd_error *err)
{
	struct job_spec copy = *spec;

	return serializer_encode(to, KIND_PLAN, &null_store_id, serialize_job_spec, &copy, err);
}

int job_spec_decode(struct slice bytes, struct arena *arena, struct job_spec *spec,
		    const char *path, struct sherd_error *err)
{
	*spec = (struct job_spec){};
	return serializer_decode(bytes, KIND_PLAN, nullptr, (struct serializer){ .arena = arena },
				 serialize_job_spec, spec, path, err);
}

uint64_t manifest_hash_content(const struct manifest *manifest)
{
	uint64_t sum = 0;

	for (uint32_t i = 0; i < manifest->segment_count; i++) {
		sum = checksum_number(manifest->segments[i].record_count, sum);
		sum = checksum_number(manifest->segments[i].bytes, sum);
		sum = checksum_number(manifest->segments[i].crc, sum);
	}
	return sum;
}

uint64_t manifest_hash_identity(const struct manifest *manifest)
{
	const struct dialect *dialect = &manifest->dialect;
	const struct partition_layout *layout = &manifest->layout;
	const uint64_t numbers[] = { dialect->format,	    dialect->separator,
				     dialect->record_size,  dialect->decimal_mark,
				     dialect->column_count, dialect->has_wide_first_field,
				     layout->partitioner,   layout->order };
	const struct slice texts[] = { dialect->record_end, dialect->header,
				       slice_from_string(layout->key ? layout->key : ""),
				       slice_from_string(layout->order_key ? layout->order_key
									   : "") };
	uint64_t sum = manifest_hash_content(manifest);

	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		sum = checksum_number(numbers[i], sum);
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		sum = checksum(texts[i].data, texts[i].size, sum);
	for (uint32_t i = 0; i < manifest->partition_count; i++)
		sum = checksum_number(manifest->partitions[i].record_count, sum);
	return sum;
}
