/* The join state and the output row writer, shared by hash_join.c and merge_join.c. */
#ifndef SHERD_EXCHANGE_JOIN_OUTPUT_H
#define SHERD_EXCHANGE_JOIN_OUTPUT_H

#include "exchange/hash_join.h"
#include "exchange/output_batcher.h"
#include "io/spillable_buffer.h"

/*
 * A left tuple's tag is its record ordinal with this bit set. A right tuple's tag is its 1-based
 * record number if unmatched right rows are emitted, else 0.
 */
constexpr uint64_t TAG_LEFT = (uint64_t)1 << 63;

struct saved_chunk {
	uint64_t offset, size, count;
};

struct hash_join {
	struct hash_join_config config;
	size_t memory;
	struct exchange *key_exchange, *order_restore_exchange, *unmatched;
	uint64_t pass_first_right;
	struct exchange_size right_size;

	/* Hash join state, used if the right tuples fit in memory. */
	bool is_in_memory;
	struct buffer build_tuples, directory, matched;
	size_t slot_count, next_slot;

	/* Merge join state: the right tuples of a key that spans several morsels. */
	struct ordered_section ordered_section;
	struct spillable_buffer saved_rights;
	struct buffer chunks;
};

/*
 * Writes one morsel's rows to the next operator or, if there is none, to order_restore_exchange
 * with their record ordinals as sort prefixes.
 */
struct join_output {
	struct hash_join *join;
	struct output_batcher batcher;
	struct buffer *ordinals;
};

int join_output_init(struct join_output *output, struct hash_join *self,
		     struct physical_operator *next, struct worker *worker);
int join_output_flush(struct join_output *output, bool last);

static ALWAYS_INLINE int join_output_add_row(struct join_output *output,
					     const struct shuffle_tuple *left,
					     const struct shuffle_tuple *right)
{
	const struct hash_join_config *config = &output->join->config;
	struct batch_builder *builder = &output->batcher.builder;
	struct slice payloads[2] = { left ? tuple_get_payload(*left) : (struct slice){},
				     right ? tuple_get_payload(*right) : (struct slice){} };

	if (output_batcher_is_full(&output->batcher))
		TRY(join_output_flush(output, false));
	if (!output->batcher.next)
		TRY(scratch_append(builder->worker, output->ordinals,
				   &(uint64_t){ left ? left->tag & ~TAG_LEFT : right->tag },
				   sizeof(uint64_t)));
	return config->build(config->state, builder, left ? &payloads[0] : nullptr,
			     right ? &payloads[1] : nullptr);
}

static inline int join_output_add_left_only(struct join_output *output,
					    const struct shuffle_tuple *left, bool matched)
{
	const struct join_rules *rules = &output->join->config.rules;

	return (matched ? rules->matched_left : rules->unmatched_left)
		       ? join_output_add_row(output, left, nullptr)
		       : 0;
}

/*
 * These collect unmatched right tuples, if their rows are emitted, and push them to the `unmatched`
 * exchange.
 */
int collect_unmatched(struct buffer *unmatched, const char *packed, struct worker *worker);
int push_unmatched(struct hash_join *self, struct buffer *unmatched, bool last,
		   struct worker *worker);

/* Consumes one sorted morsel of key_exchange. `state` is the struct hash_join. */
int merge_join_consume(void *state, struct worker *worker, const struct sorted_tuples *sorted);

#endif
