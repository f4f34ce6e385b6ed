/* Key extraction, user-defined key functions, and the partitioning schemes of --by. */
#include "exchange/key_partitioner.h"

#include <inttypes.h>

#include "base/hash.h"
#include "data/udf_adapter.h"
#include "exchange/spark_hash.h"

constexpr int ESTIMATED_KEY_BYTES = 16;

int key_partitioner_init(struct key_partitioner *partitioner, const struct dialect *dialect,
			 const char *key, enum key_use use, struct arena *arena,
			 struct sherd_error *err)
{
	*partitioner =
		(struct key_partitioner){ .column_reader = { .dialect = dialect, .arena = arena },
					  .by = PARTITIONER_HASH };
	return key_bind(&partitioner->key, key, use, &partitioner->column_reader, err);
}

int key_partitioner_bind(struct key_partitioner *partitioner, const struct dialect *dialect,
			 struct key_source key, enum key_use use, struct arena *arena,
			 struct sherd_error *err)
{
	/*
	 * This column holds whole records until key_partitioner_read_columns() replaces them with
	 * their keys.
	 */
	struct field field = { .kind = FIELD_BYTES,
			       .end = UINT32_MAX,
			       .name = slice_from_string("key"),
			       .label = slice_from_string("key"),
			       .canonical = UDF_OPTION_TEXT };
	struct key_part *part;

	if (!key.function.call)
		return key_partitioner_init(partitioner, dialect, key.text, use, arena, err);
	part = arena_alloc(arena, 1, sizeof *part);
	if (!part)
		return fail_no_memory(err);
	*partitioner = (struct key_partitioner){
		.column_reader = { .dialect = dialect, .arena = arena },
		.key = { .parts = part, .count = 1, .canonical = field.canonical },
		.function = key.function,
		.by = PARTITIONER_HASH
	};
	return column_reader_add(&partitioner->column_reader, &field, COLUMN_TEXT,
				 &part->column_ref, err);
}

/*
 * Spark reads an empty csv or tsv value as null. That rule is a separate scheme, because a dataset
 * must keep the rule that it was written with, even after a change of format.
 */
enum partitioner key_partitioner_resolve_scheme(const struct key_partitioner *partitioner,
						enum partitioner requested)
{
	if (requested == PARTITIONER_SPARK_SQL && is_table(partitioner->column_reader.dialect))
		for (size_t p = 0; p < partitioner->key.count; p++)
			if (partitioner->key.parts[p].type == COLUMN_TEXT)
				return PARTITIONER_SPARK_SQL_EMPTY_AS_NULL;
	return requested;
}

int key_partitioner_set_scheme(struct key_partitioner *partitioner, enum partitioner by,
			       uint32_t partitions, struct sherd_error *err)
{
	const struct key *key = &partitioner->key;
	bool is_spark = by == PARTITIONER_SPARK_RDD || by == PARTITIONER_SPARK_SQL ||
			by == PARTITIONER_SPARK_SQL_EMPTY_AS_NULL;

	partitioner->by = by;
	partitioner->partitions = partitions;
	if ((by == PARTITIONER_FIELD || by == PARTITIONER_SPARK_RDD) && key->count > 1)
		return fail_usage(err, "--by %s requires a key with exactly one field",
				  partitioner_names[by]);
	for (size_t p = 0; p < key->count && is_spark; p++)
		if (key->parts[p].type == COLUMN_NUMBER)
			return fail_usage(
				err,
				"--by %s requires numeric key fields of type :int or :long, not :n",
				partitioner_names[by]);
	return 0;
}

static struct value get_key_field(const struct key_partitioner *partitioner,
				  const struct column *columns, size_t index)
{
	return columns[partitioner->key.parts[0].column_ref->column_index].values[index];
}

/* Returns the key field as a partition number, or UINT64_MAX if it is not an integer. */
static uint64_t parse_partition_number(const struct key_partitioner *partitioner,
				       const struct column *columns, size_t index)
{
	struct decimal number;
	int64_t integer;

	decimal_parse(value_to_slice(get_key_field(partitioner, columns, index)),
		      partitioner->column_reader.dialect->decimal_mark, &number);
	return number.kind == DECIMAL_VALID && decimal_to_integer(&number, &integer)
		       ? (uint64_t)integer
		       : UINT64_MAX;
}

static uint32_t choose_partition(const struct key_partitioner *partitioner,
				 const struct column *columns, size_t index, uint32_t current)
{
	uint64_t number;

	switch (partitioner->by) {
	case PARTITIONER_SPARK_RDD:
		return spark_rdd_partition(&partitioner->key, columns, index,
					   partitioner->partitions);
	case PARTITIONER_SPARK_SQL:
	case PARTITIONER_SPARK_SQL_EMPTY_AS_NULL:
		return spark_sql_partition(&partitioner->key, columns, index,
					   partitioner->partitions,
					   partitioner->by == PARTITIONER_SPARK_SQL_EMPTY_AS_NULL);
	case PARTITIONER_FIELD:
		number = parse_partition_number(partitioner, columns, index);
		return number < partitioner->partitions ? (uint32_t)number : 0;
	default:
		return current;
	}
}

int key_partitioner_compute_keys(const struct key_partitioner *partitioner, struct worker *worker,
				 size_t count, uint32_t partition, struct keyed_batch *keyed)
{
	const struct key *key = &partitioner->key;
	const struct value *hashed;
	uint64_t *sort_prefixes;

	TRY(key_encode(key, worker, keyed->columns, count, &keyed->keys));
	if (partitioner->by == PARTITIONER_NONE)
		return 0;
	TRY(SCRATCH_ARRAY(worker, sort_prefixes, count));
	keyed->sort_prefixes = sort_prefixes;
	/* Null text hashes as empty text, which it becomes when written as csv or tsv. */
	hashed = key->count == 1 && key->parts[0].type == COLUMN_TEXT
			 ? keyed->columns[key->parts[0].column_ref->column_index].values
			 : keyed->keys;
	for (size_t i = 0; i < count; i++)
		sort_prefixes[i] = hash_key(hashed[i].data, hashed[i].size);
	for (size_t i = 0; i < count && partitioner->by != PARTITIONER_HASH; i++)
		sort_prefixes[i] = make_partition_prefix(
			choose_partition(partitioner, keyed->columns, i, partition),
			partitioner->partitions, sort_prefixes[i]);
	return 0;
}

static int append_key(const struct key_function *function, struct value record, struct buffer *keys,
		      struct worker *worker)
{
	size_t limit = worker->context->budget.max_record_bytes + BATCH_BYTES;

	for (size_t size = 0;;) {
		size_t capacity;

		TRY(scratch_reserve(worker, keys, size + 1));
		capacity = keys->capacity - keys->size;
		size = function->call(function->state, make_udf_bytes(value_to_slice(record)),
				      buffer_end(keys), capacity);
		/*
		 * The limit allows one key of the maximum record size, plus a batch of other keys.
		 */
		if (size > limit - keys->size)
			return fail(&worker->error,
				    "the keys that the key function returned for one batch take "
				    "more than an eighth of --memory");
		if (size < capacity) {
			keys->size += size;
			return 0;
		}
	}
}

/* Replaces each record with its key. */
static int compute_keys(const struct key_function *function, struct value *values, size_t count,
			struct worker *worker)
{
	struct buffer *keys;
	const char *cursor;

	TRY(scratch_alloc_buffer(worker, count * ESTIMATED_KEY_BYTES, &keys));
	for (size_t i = 0; i < count; i++) {
		size_t start = keys->size;

		TRY(append_key(function, values[i], keys, worker));
		values[i].size = (uint32_t)(keys->size - start);
	}
	cursor = keys->data;
	for (size_t i = 0; i < count; cursor += values[i++].size)
		values[i] = make_text_value(cursor, cursor + values[i].size);
	return 0;
}

int key_partitioner_read_columns(struct key_partitioner *partitioner, struct worker *worker,
				 const struct batch *batch, struct column **columns,
				 struct rejected_records *rejects)
{
	struct column_ref *computed = partitioner->column_reader.refs;

	TRY(column_reader_read(&partitioner->column_reader, worker, batch, columns, rejects));
	if (!partitioner->function.call)
		return 0;
	/* Suppress the "field not found" check: even empty records have keys. */
	computed->first_seen = true;
	return compute_keys(&partitioner->function, (*columns)[computed->column_index].values,
			    batch->count, worker);
}

struct key_read_state {
	struct key_partitioner *partitioner;
	struct column *columns;
};

static int read_key_columns(void *state, struct worker *worker, const struct batch *batch,
			    struct rejected_records *rejects)
{
	struct key_read_state *read_state = state;
	struct key_partitioner *partitioner = read_state->partitioner;

	TRY(key_partitioner_read_columns(partitioner, worker, batch, &read_state->columns,
					 rejects));
	for (size_t i = 0; i < batch->count && partitioner->by == PARTITIONER_FIELD; i++)
		if (parse_partition_number(partitioner, read_state->columns, i) >=
		    partitioner->partitions)
			reject_record(
				rejects, i,
				"\"%.*s\" is not a valid partition number: expected 0 to %" PRIu32,
				EXCERPT(get_key_field(partitioner, read_state->columns, i)),
				partitioner->partitions - 1);
	return 0;
}

int key_partitioner_read(struct key_partitioner *partitioner, struct worker *worker,
			 struct batch *batch, struct keyed_batch *keyed)
{
	struct key_read_state read_state = { .partitioner = partitioner, .columns = nullptr };

	TRY(read_valid_records(read_key_columns, &read_state, worker, batch));
	keyed->columns = read_state.columns;
	return key_partitioner_compute_keys(partitioner, worker, batch->count, batch->partition,
					    keyed);
}
