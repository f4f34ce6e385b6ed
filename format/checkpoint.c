/* Encodes and decodes checkpoints. format/README.md specifies the payload. */
#include "format/checkpoint.h"

#include "format/serializer.h"

static void serialize_seed(struct serializer *serializer, void *seed)
{
	serialize_u64(serializer, seed);
}

static void serialize_operator_state(struct serializer *serializer, void *item)
{
	struct operator_state *op = item;

	serialize_u64(serializer, &op->record_count);
	serialize_u64(serializer, &op->fields_seen);
}

static void serialize_checkpoint(struct serializer *serializer, void *item)
{
	struct checkpoint *checkpoint = item;

	serialize_fingerprint(serializer, &checkpoint->fingerprint);
	SERIALIZE_LIST(serializer, checkpoint->seeds, checkpoint->seed_count, serialize_seed);
	serialize_u64(serializer, &checkpoint->finished_task_count);
	if (!checkpoint->finished_task_count)
		return;
	serialize_u32(serializer, &checkpoint->covered_partition_count);
	SERIALIZE_LIST(serializer, checkpoint->operator_states, checkpoint->operator_count,
		       serialize_operator_state);
	serialize_u32(serializer, &checkpoint->ingest_position.input);
	serialize_u64(serializer, &checkpoint->ingest_position.bytes);
	serialize_u64(serializer, &checkpoint->ingest_position.first_block);
	serialize_manifest(serializer, &checkpoint->manifest, true);
	if (!serializer_has_more(serializer))
		return;
	for (uint32_t i = 0; i < checkpoint->operator_count; i++)
		serialize_u32(serializer, &checkpoint->operator_states[i].max_field_count);
	serialize_bool(serializer, &checkpoint->is_finished);
	serialize_u32(serializer, &checkpoint->input_partitions);
	serialize_u32(serializer, &checkpoint->split.end);
	serialize_u64(serializer, &checkpoint->split.to);
	serialize_u64(serializer, &checkpoint->task.first_record_offset);
	serialize_u64(serializer, &checkpoint->task.end_boundary.offset);
	serialize_u64(serializer, &checkpoint->task.end_boundary.line);
	serialize_u32(serializer, &checkpoint->task.first_partition);
	serialize_bool(serializer, &checkpoint->task.is_dialect_undecided);
	serialize_u64(serializer, &checkpoint->task.empty_row_count);
	serialize_u64(serializer, &checkpoint->bad_record_count);
	for (uint32_t i = 0; i < checkpoint->operator_count && serializer_has_more(serializer); i++)
		serialize_bytes(serializer, &checkpoint->operator_states[i].suggestions);
}

int checkpoint_encode(struct buffer *to, const struct store_id *store,
		      const struct checkpoint *checkpoint, struct sherd_error *err)
{
	struct checkpoint copy = *checkpoint;

	return serializer_encode(to, KIND_CHECKPOINT, store, serialize_checkpoint, &copy, err);
}

int checkpoint_decode(struct slice bytes, const struct store_id *store, struct arena *arena,
		      struct checkpoint *checkpoint, const char *path, struct sherd_error *err)
{
	*checkpoint = (struct checkpoint){};
	return serializer_decode(bytes, KIND_CHECKPOINT, store,
				 (struct serializer){ .arena = arena }, serialize_checkpoint,
				 checkpoint, path, err);
}
