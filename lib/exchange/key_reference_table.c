/* Stores long keys as references to records in input files that can be read again. */
#include "exchange/key_reference_table.h"

/* A key that has been read again this often is likely to recur, so it is promoted to a copy. */
constexpr int REREADS_MAX = 3;

/* The location of the first record with a given key hash and key size. */
struct record_location {
	const char *path; /* nullptr if the caller tracks the key. */
	uint64_t offset;
	uint32_t size, read_count;
};

static struct record_location get_record_location(const struct batch *batch, size_t index)
{
	const struct batch_source *source = batch->source;
	struct span span = batch->records[index];

	if (!source || !source->is_rereadable || batch->data != source->data ||
	    span.end > source->chunk.size - source->chunk.appended_bytes ||
	    span.end - span.start > BATCH_BYTES)
		return (struct record_location){};
	return (struct record_location){ .path = source->name,
					 .offset = source->chunk.offset + span.start,
					 .size = span.end - span.start };
}

/* Returns 1 if the record at `location` has `key`, 0 if not, or an error. */
static int record_has_key(struct key_reference_table *self, const struct record_location *location,
			  uint64_t hash, struct value key, struct worker *worker)
{
	struct span span = { 0, location->size };
	struct batch batch = { .records = &span, .count = 1 };
	struct keyed_batch keyed;
	char *record;

	TRY(scratch_alloc(worker, location->size, &record));
	TRY(file_handle_cache_read(self->inputs, location->path, record, location->size,
				   location->offset, &worker->error));
	batch.data = record;
	TRY(key_partitioner_read(self->partitioner, worker, &batch, &keyed));
	if (!batch.count || keyed.sort_prefixes[0] != hash)
		return fail(&worker->error, "%s changed while it was read", location->path);
	return value_equal(keyed.keys[0], key);
}

int key_reference_table_lookup(struct key_reference_table *self, uint64_t hash, struct value key,
			       const struct batch *batch, size_t index, bool is_full,
			       struct worker *worker)
{
	uint64_t fingerprint[2 + BUFFER_PADDING / sizeof(uint64_t)];
	struct value table_key = { .data = (const char *)fingerprint,
				   .size = 2 * sizeof *fingerprint };
	struct buffer_stack_node **mark = scratch_mark(worker);
	uint32_t first_new_offset = hash_table_get_end_offset(&self->locations), row;
	struct record_location *location;
	int is_equal;

	fingerprint[0] = hash;
	fingerprint[1] = key.size;
	self->locations.state_size = sizeof *location;
	if (is_full)
		hash_table_find(&self->locations, &hash, &table_key, 1, &row);
	else
		TRY(hash_table_insert(&self->locations, &hash, &table_key, 1, &row,
				      &worker->error));
	if (row == NO_ROW)
		return KEY_UNTRACKED;
	location =
		(struct record_location *)(void *)hash_table_get_row(&self->locations, row)->state;
	if (row == first_new_offset)
		*location = get_record_location(batch, index);
	if (row == first_new_offset || !location->path)
		return location->path ? KEY_INSERTED : KEY_UNTRACKED;
	is_equal = record_has_key(self, location, hash, key, worker);
	scratch_rewind(worker, mark);
	if (is_equal <= 0)
		return is_equal ? is_equal : KEY_UNTRACKED;
	if (is_full || ++location->read_count < REREADS_MAX)
		return KEY_DUPLICATE;
	location->path = nullptr;
	return KEY_PROMOTED;
}

void key_reference_table_release(struct key_reference_table *self)
{
	hash_table_release(&self->locations);
}
