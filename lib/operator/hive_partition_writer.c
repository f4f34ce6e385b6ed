/* split -k: groups the records by key, and labels each batch with the key's directory. */
#include "operator/hive_partition_writer.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/text.h"
#include "connector/text/directory_fields.h"
#include "operator/key_exchange.h"

constexpr int FIELD_NAME_MAX = 100;
constexpr int HASH_SUFFIX_BYTES = 33;
constexpr int KEY_FIELDS_MAX = 8;

struct hive_partition_writer {
	struct key_exchange input;
	struct partition_packer initial_packer;
	struct partition_packer
		carried_packer; /* Packer state of a key that spans several morsels. */
};

/*
 * Returns the length of the character at `offset`, or 0 if it must be escaped. Spark ignores names
 * that start with a dot or an underscore, and decodes each escaped byte as a separate character.
 */
static size_t get_unescaped_length(struct slice text, size_t offset)
{
	uint32_t code_point;
	size_t length = utf8_decode(slice_skip(text, offset), &code_point);

	if (length > 1)
		return code_point >= 0xa0 && !is_surrogate(code_point) ? length : 0;
	return length &&
	       (is_digit((char)code_point) ||
		((code_point | 0x20) >= 'a' && (code_point | 0x20) <= 'z') || code_point == '-' ||
		(offset && (code_point == '.' || code_point == '_')));
}

/*
 * Percent-encodes `text` and returns the end of the output. Output longer than `capacity` is
 * truncated and ends in a tilde and a hash of `text`. Other output never contains a tilde.
 */
static char *escape_path_component(char *cursor, size_t capacity, struct slice text)
{
	char *start = cursor, *truncation_point = cursor;

	for (size_t offset = 0, unescaped_length; offset < text.size;
	     offset += MAX(unescaped_length, 1)) {
		unescaped_length = get_unescaped_length(text, offset);
		if ((size_t)(cursor - start) + (unescaped_length ? unescaped_length : 3) > capacity)
			return truncation_point + sprintf(truncation_point,
							  "~%016" PRIx64 "%016" PRIx64,
							  checksum(text.data, text.size, 0),
							  checksum(text.data, text.size, 1));
		if (unescaped_length)
			cursor = mempcpy(cursor, text.data + offset, unescaped_length);
		else
			cursor += sprintf(cursor, "%%%02X", (unsigned char)text.data[offset]);
		truncation_point = (size_t)(cursor - start) + HASH_SUFFIX_BYTES <= capacity
					   ? cursor
					   : truncation_point;
	}
	return cursor;
}

static int format_partition_directory(const struct key_partitioner *partitioner,
				      const struct shuffle_tuple *tuple, char *directory,
				      size_t *size, struct worker *worker)
{
	const struct key *key = &partitioner->key;
	struct buffer_stack_node **mark = scratch_mark(worker);
	struct value values[KEY_FIELDS_MAX];
	char *decoded, *cursor = directory;

	TRY(scratch_alloc(worker, key_get_decoded_bound(key, tuple->key_size), &decoded));
	key_decode(
		key,
		(struct value){ .data = tuple->key, .size = tuple->key_size, .kind = VALUE_TEXT },
		values, decoded);
	for (size_t p = 0; p < key->count; p++) {
		const struct field *field = &key->parts[p].column_ref->field;
		char *start = cursor = p ? stpcpy(cursor, "/") : cursor;

		cursor = stpcpy(
			escape_path_component(cursor, FIELD_NAME_MAX, field_get_title(field)), "=");
		/* An empty CSV or TSV field is null. Spark rejects a name that ends in "=". */
		if (values[p].kind == VALUE_NULL ||
		    (!values[p].size && is_table(partitioner->column_reader.dialect)))
			cursor = stpcpy(cursor, HIVE_NULL_VALUE);
		else
			cursor = escape_path_component(cursor, NAME_MAX - (size_t)(cursor - start),
						       value_to_slice(values[p]));
	}
	*size = (size_t)(cursor - directory);
	scratch_rewind(worker, mark);
	return 0;
}

/* Pushes the records of one key, as one batch for each part file. */
static int push_part_files(struct hive_partition_writer *self, struct worker *worker,
			   const struct sorted_tuples *sorted, const struct batch *batch)
{
	struct partition_packer packer = self->initial_packer;

	if (batch->is_last) {
		TRY(operator_enter_ordered(&self->input.base.op, worker));
		packer = sorted->continues_from_previous ? self->carried_packer : packer;
		self->carried_packer = packer;
		for (size_t first = 0; sorted->continues_in_next && first < batch->count;)
			first = partition_packer_take(&self->carried_packer, batch, first);
		operator_leave_ordered(&self->input.base.op, worker, batch);
	}
	for (size_t first = 0; first < batch->count;) {
		struct batch part =
			batch_slice(batch, first, partition_packer_take(&packer, batch, first));

		first += part.count;
		part.partition = packer.partition;
		TRY(operator_push(self->input.base.op.next, worker, &part));
	}
	return 0;
}

static int emit_key_groups(void *state, struct worker *worker, const struct sorted_tuples *sorted)
{
	struct hive_partition_writer *self = state;
	char directory[KEY_FIELDS_MAX * (NAME_MAX + 1) + 1];
	struct batch_builder builder;

	TRY(batch_builder_init(&builder, worker));
	for (size_t first = 0, end; first < sorted->count; first = end) {
		struct shuffle_tuple tuple = {};
		struct batch batch;

		end = sorted_find_key_end(sorted, first);
		for (size_t i = first; i < end; i++) {
			tuple = tuple_unpack(sorted->entries[i].packed);
			TRY(batch_builder_add_record(&builder, tuple_get_payload(tuple)));
		}
		batch = batch_builder_take_batch(&builder, 0, end == sorted->count);
		batch.partition_directory.data = directory;
		TRY(format_partition_directory(&self->input.partitioner, &tuple, directory,
					       &batch.partition_directory.size, worker));
		TRY(push_part_files(self, worker, sorted, &batch));
	}
	return 0;
}

static int hive_partition_writer_push(struct physical_operator *op, struct worker *worker,
				      struct batch *batch)
{
	struct key_exchange *input = (struct key_exchange *)op;
	struct keyed_batch keyed;
	struct shuffle_tuple *tuples;

	TRY(key_partitioner_read(&input->partitioner, worker, batch, &keyed));
	TRY(make_record_tuples(&tuples, batch, keyed.sort_prefixes, keyed.keys, worker));
	return exchange_push(input->base.exchange, worker, tuples, batch->count, batch->is_last);
}

static int hive_partition_writer_read(struct physical_operator *op, bool final,
				      struct worker_group *workers, struct sherd_error *err)
{
	return exchange_drain(((struct exchange_operator *)op)->exchange, final, emit_key_groups,
			      op, workers, err);
}

int hive_partition_writer_bind(struct logical_node *node, struct partition_packer packer,
			       struct sherd_error *err)
{
	static const struct operator_type type = { .start_task = exchange_operator_start_task,
						   .push = hive_partition_writer_push,
						   .flush = exchange_operator_flush };
	static const struct exchange_type exchange_type = { .read = hive_partition_writer_read };
	struct hive_partition_writer *self = node->state =
		node_new_operator(node, sizeof *self, &type);

	if (!self)
		return fail_no_memory(err);
	if (!node->sink || node->sink->kind != TO_DIRECTORY)
		return fail_usage(err, "split -k must be the last step, and needs -o DIR/");
	node->labels_batches = true;
	self->initial_packer = packer;
	self->input.base.type = &exchange_type;
	TRY(key_exchange_bind(&self->input, node, false, err));
	if (self->input.partitioner.key.count > KEY_FIELDS_MAX)
		return fail_usage(err, "split -k takes at most %d fields", KEY_FIELDS_MAX);
	return 0;
}

int hive_partition_writer_derive_properties(struct logical_node *node, struct sherd_error *err)
{
	/* The sink needs no particular partitions, so the input's are never reused. */
	node->input.placement = (struct partition_layout){};
	TRY(key_exchange_derive_properties(node->state, node, err));
	node->derived.shuffle_reason = "shuffle: each key's records go to one directory";
	node->derived.output = (struct properties){};
	return 0;
}

int hive_partition_writer_lower(struct logical_node *node, struct physical_plan *plan,
				struct sherd_error *err)
{
	return key_exchange_lower(node->state, plan, "group by key",
				  node_get_context(node)->budget.operator_memory_limit, err);
}
