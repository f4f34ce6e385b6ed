/* Reads the child sources in order and offsets their partition numbers. */
#include "connector/union_source.h"

struct partition_offset_operator {
	struct physical_operator op;
	uint32_t first_partition;
};

struct union_source {
	struct source source;
	struct source **children;
	size_t count, current;
	struct partition_offset_operator renumber;
};

static int push_with_partition_offset(struct physical_operator *op, struct worker *worker,
				      struct batch *batch)
{
	batch->partition += ((struct partition_offset_operator *)op)->first_partition;
	return operator_push(op->next, worker, batch);
}

static int union_next_task(struct source *source, struct task *task)
{
	struct union_source *self = (struct union_source *)source;

	for (; self->current < self->count; self->current++) {
		struct source *child = self->children[self->current];

		if (child->type->next_task(child, task))
			return 1;
		self->renumber.first_partition += child->partitions;
	}
	source->partitions = self->renumber.first_partition;
	return 0;
}

static int union_run_task(struct source *source, const struct task *task,
			  struct physical_operator *op, struct worker_group *workers,
			  struct sherd_error *err)
{
	struct union_source *self = (struct union_source *)source;
	struct source *child = self->children[self->current];

	self->renumber.op.next = op;
	return child->type->run(child, task, op ? &self->renumber.op : nullptr, workers, err);
}

/* A union has no input splits, but this call opens the children that are not yet open. */
static int union_restrict_to_split(struct source **source, const struct input_split *split,
				   struct worker_group *workers, struct sherd_error *err)
{
	struct union_source *self = (struct union_source *)*source;

	for (struct source **child = self->children; child < self->children + self->count; child++)
		if ((*child)->type->restrict_to_split)
			TRY((*child)->type->restrict_to_split(child, split, workers, err));
	return 0;
}

int union_source_new(struct source **out, struct source **children, size_t count,
		     const struct dialect *dialect, struct arena *arena, struct sherd_error *err)
{
	static const struct source_type type = { .next_task = union_next_task,
						 .run = union_run_task,
						 .restrict_to_split = union_restrict_to_split };
	static const struct operator_type op_type = { .push = push_with_partition_offset,
						      .accepts_any_batch_size = true };
	struct union_source *self = arena_alloc(arena, 1, sizeof *self);
	uint64_t partitions = 0;

	if (!self)
		return fail_no_memory(err);
	*self = (struct union_source){
		.source = { .type = &type, .dialect = *dialect },
		.children = children,
		.count = count,
		.renumber.op.type = &op_type,
	};
	for (size_t i = 0; i < count; i++) {
		partitions += children[i]->partitions;
		self->source.bytes += children[i]->bytes;
		self->source.is_local |= children[i]->is_local;
	}
	self->source.partitions = (uint32_t)MIN(partitions, PARTITIONS_UNKNOWN);
	*out = &self->source;
	return 0;
}
