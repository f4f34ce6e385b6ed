/* join: combines each left record with the right records that have its key, in left order. */
#include "data/join_row_builder.h"
#include "data/row_writer.h"
#include "exchange/hash_join.h"
#include "plan/physical_plan.h"

/* In the order of the choices of --type. */
enum join_type { JOIN_INNER, JOIN_LEFT, JOIN_RIGHT, JOIN_FULL, JOIN_SEMI, JOIN_ANTI };

static const struct join_rules rules_by_type[] = {
	[JOIN_INNER] = { .pairs = true },
	[JOIN_LEFT] = { .pairs = true, .unmatched_left = true },
	[JOIN_RIGHT] = { .pairs = true, .unmatched_right = true },
	[JOIN_FULL] = { .pairs = true, .unmatched_left = true, .unmatched_right = true },
	[JOIN_SEMI] = { .matched_left = true },
	[JOIN_ANTI] = { .unmatched_left = true },
};

struct join {
	struct exchange_operator base; /* Consumes the left input. */
	struct physical_operator right_op;
	struct logical_node *node;
	const struct join_rules *rules;
	struct key_partitioner partitioners[2];
	struct join_row_builder *row_builder; /* nullptr for semi and anti joins. */
	struct hash_join *hash_join;
	bool is_schema_final; /* The output schema does not depend on the right records. */
};

struct read_state {
	struct join *join;
	enum side side;
	struct column *columns;
	struct slice *fragments;
};

static int read_keys_and_fragments(void *state, struct worker *worker, const struct batch *batch,
				   struct rejected_records *rejects)
{
	struct read_state *read_state = state;

	TRY(key_partitioner_read_columns(&read_state->join->partitioners[read_state->side], worker,
					 batch, &read_state->columns, rejects));
	if (!read_state->join->row_builder)
		return 0;
	return join_row_builder_prepare(read_state->join->row_builder, read_state->side, worker,
					batch, read_state->columns, &read_state->fragments,
					rejects);
}

/*
 * Converts `batch` to tuples. A payload is a row fragment or, in a semi or anti join, the left
 * record. A key with a null part gets size 0, so that it matches nothing.
 */
static int make_join_tuples(struct join *self, enum side side, struct worker *worker,
			    struct batch *batch, struct shuffle_tuple **out)
{
	const struct key_partitioner *partitioner = &self->partitioners[side];
	struct read_state read_state = { .join = self, .side = side };
	const struct slice *fragments;
	struct keyed_batch keyed;

	TRY(read_valid_records(read_keys_and_fragments, &read_state, worker, batch));
	keyed.columns = read_state.columns;
	fragments = read_state.fragments;
	TRY(key_partitioner_compute_keys(partitioner, worker, batch->count, 0, &keyed));
	TRY(SCRATCH_ARRAY(worker, *out, batch->count));
	for (size_t i = 0; i < batch->count; i++) {
		struct slice payload = fragments ? fragments[i] : batch_get_record(batch, i);
		struct shuffle_tuple *tuple = &(*out)[i];

		payload.size = fragments || side == LEFT_SIDE ? payload.size : 0;
		*tuple = make_tuple(keyed.sort_prefixes[i], keyed.keys[i], payload);
		if (key_has_null_part(&partitioner->key, keyed.columns, i, true))
			tuple->key_size = 0;
	}
	return 0;
}

static int join_push_right(struct physical_operator *op, struct worker *worker, struct batch *batch)
{
	struct join *self = CONTAINER_OF(op, struct join, right_op);
	struct shuffle_tuple *tuples;

	TRY(make_join_tuples(self, RIGHT_SIDE, worker, batch, &tuples));
	return hash_join_add_build_tuples(self->hash_join, worker, batch, tuples);
}

static int join_push_left(struct physical_operator *op, struct worker *worker, struct batch *batch)
{
	struct join *self = (struct join *)op;
	struct shuffle_tuple *tuples;

	TRY(make_join_tuples(self, LEFT_SIDE, worker, batch, &tuples));
	return hash_join_probe(self->hash_join, worker, batch, tuples, op->next);
}

static int build_output_row(void *state, struct batch_builder *builder, const struct slice *left,
			    const struct slice *right)
{
	const struct join *self = state;

	return self->row_builder ? join_row_builder_build(self->row_builder, builder, left, right)
				 : batch_builder_add_record(builder, *left);
}

/* For co-partitioned inputs, each task builds the table from its own right partitions. */
static int join_start_task(struct physical_operator *op, const struct task *task,
			   struct worker_group *workers, struct sherd_error *err)
{
	struct join *self = (struct join *)op;
	const struct indexed_source *right = self->node->right->fragment.indexed;

	if (!self->base.is_per_task)
		return 0;
	TRY(indexed_source_read(right, right->partition_starts[task->first_partition],
				right->partition_starts[task->end_partition], &self->right_op,
				workers, err));
	return hash_join_finish_build(self->hash_join, workers, err);
}

static int join_flush(struct physical_operator *op, bool final, struct worker_group *workers,
		      struct sherd_error *err)
{
	struct join *self = (struct join *)op;

	if (final != self->base.is_per_task)
		TRY(hash_join_end_pass(self->hash_join, op->next, workers, err));
	if (!final)
		return 0;
	return hash_join_emit_unmatched(self->hash_join, op->input_partitions - 1, op->next,
					workers, err);
}

static int join_read(struct physical_operator *op, bool, struct worker_group *workers,
		     struct sherd_error *err)
{
	return hash_join_merge_partition(((struct join *)op)->hash_join, op->input_partitions - 1,
					 workers, err);
}

static void join_bypass_streaming(struct exchange_operator *base)
{
	struct join *self = (struct join *)base;
	struct join_exchanges exchanges = hash_join_get_exchanges(self->hash_join);

	base->exchange = exchanges.key_exchange;
	base->order_restore_exchange = exchanges.order_restore_exchange;
	base->config = make_hash_exchange_config(exchanges.memory, 0);
	base->op.needs_record_numbers = self->right_op.needs_record_numbers = true;
	/* Rows are padded to the widest record of any task. */
	if (self->row_builder) {
		base->op.max_field_count = join_row_builder_get_width(self->row_builder, LEFT_SIDE);
		self->right_op.max_field_count =
			join_row_builder_get_width(self->row_builder, RIGHT_SIDE);
	}
}

static int join_finish_build(struct exchange_operator *base, struct worker_group *workers,
			     struct sherd_error *err)
{
	return hash_join_finish_build(((struct join *)base)->hash_join, workers, err);
}

static int resolve_schema(struct join *self, bool is_width_known, struct sherd_error *err)
{
	struct logical_node *node = self->node;

	if (!self->row_builder)
		return 0;
	TRY(join_row_builder_resolve(self->row_builder, is_width_known, node_get_worker(node),
				     &node->schema, err));
	self->base.op.bytes_per_record = row_writer_estimate_overhead(node->schema);
	return 0;
}

static int join_finish_binding(struct exchange_operator *base, bool has_build,
			       struct sherd_error *err)
{
	struct join *self = (struct join *)base;

	base->op.spans_tasks = self->rules->unmatched_right ||
			       (!base->is_per_task && !hash_join_is_in_memory(self->hash_join));
	return self->is_schema_final ? 0 : resolve_schema(self, has_build, err);
}

static const struct option_spec right_key_option = {
	.info = { .name = "right-key",
		  .value_name = "KEY",
		  .help = "if RIGHT has the key in other fields" },
	.kind = OPTION_KEY,
	.applies_to_right_input = true,
};

static const struct option_spec type_option = {
	.info = { .name = "type",
		  .value_name = "TYPE",
		  .help = "(default: inner)",
		  .choices = OPTION_CHOICES("inner", "left", "right", "full", "semi", "anti") },
	.kind = OPTION_CHOICE,
};

static int bind_keys(struct join *self, const struct logical_node *node, struct sherd_error *err)
{
	struct key_source key = step_get_key(node->step);
	struct key_source right_key = { .text = get_option_string(&node->step->options,
								  &right_key_option) };
	struct key *keys[2] = { &self->partitioners[LEFT_SIDE].key,
				&self->partitioners[RIGHT_SIDE].key };

	TRY(key_partitioner_bind(&self->partitioners[LEFT_SIDE], node->input_schema, key,
				 KEY_FOR_EQUALITY, node_get_arena(node), err));
	TRY(key_partitioner_bind(&self->partitioners[RIGHT_SIDE], node->right->fragment.schema,
				 right_key.text ? right_key : key, KEY_FOR_EQUALITY,
				 node_get_arena(node), err));
	if (keys[0]->count != keys[1]->count)
		return fail_usage(err, "-k and --right-key must have the same number of fields");
	for (size_t p = 0; p < keys[0]->count; p++)
		if ((keys[0]->parts[p].type == COLUMN_TEXT) !=
		    (keys[1]->parts[p].type == COLUMN_TEXT))
			return fail_usage(
				err, "-k and --right-key must agree on which fields are numbers");
	self->base.op.column_reader = &self->partitioners[LEFT_SIDE].column_reader;
	self->right_op.column_reader = &self->partitioners[RIGHT_SIDE].column_reader;
	return 0;
}

static int bind_rows(struct join *self, struct logical_node *node, struct sherd_error *err)
{
	const struct dialect *right = node->right->fragment.schema;
	struct join_row_config config = {
		.dialects = { node->input_schema, right },
		.keys = { &self->partitioners[LEFT_SIDE].key, &self->partitioners[RIGHT_SIDE].key },
		.format = node_get_output_format(node),
		.emits_unmatched_right = self->rules->unmatched_right,
	};

	if (!self->rules->pairs)
		return config.format == node->input_schema->format
			       ? 0
			       : fail_usage(
					 err,
					 "semi and anti joins cannot change the format: they copy "
					 "the left records (add then select --to FORMAT)");
	TRY(join_row_builder_new(&self->row_builder, &config, node_get_worker(node), err));
	/* Without a header, the right input's column count is known only after it has been read. */
	self->is_schema_final = right->column_count || config.format == FORMAT_JSONL;
	node->has_runtime_schema = !self->is_schema_final;
	return resolve_schema(self, false, err);
}

static int join_bind(struct logical_node *node, struct sherd_error *err)
{
	static const struct operator_type left_type = { .start_task = join_start_task,
							.push = join_push_left,
							.flush = join_flush };
	static const struct operator_type right_type = { .push = join_push_right };
	static const struct exchange_type exchange_type = { .read = join_read,
							    .bypass_streaming =
								    join_bypass_streaming,
							    .finish_build = join_finish_build,
							    .finish_binding = join_finish_binding };
	struct join *self = node->state = node_new_operator(node, sizeof *self, &left_type);

	if (!self)
		return fail_no_memory(err);
	self->node = node;
	self->base.type = &exchange_type;
	self->right_op.type = &right_type;
	self->right_op.step_name = self->base.op.step_name;
	self->rules =
		&rules_by_type[get_option_uint64(&node->step->options, &type_option, JOIN_INNER)];
	TRY(bind_keys(self, node, err));
	return bind_rows(self, node, err);
}

/* Range bounds come from each dataset's own keys, so range partitions never correspond. */
static bool are_copartitioned(const struct join *self, const struct logical_node *node)
{
	const struct plan_fragment *right = &node->right->fragment;
	const struct key *keys[2] = { &self->partitioners[LEFT_SIDE].key,
				      &self->partitioners[RIGHT_SIDE].key };
	enum partitioner by = node->input.placement.partitioner;

	for (size_t p = 0; p < keys[0]->count; p++)
		if (keys[0]->parts[p].type != keys[1]->parts[p].type)
			return false;
	return by == right->properties.placement.partitioner && by != PARTITIONER_RANGE &&
	       right->properties.is_indexed &&
	       node->input.partition_count == right->properties.partition_count &&
	       is_partitioned_by(&node->input, node->input_schema, keys[0], node_get_arena(node)) &&
	       is_partitioned_by(&right->properties, right->schema, keys[1], node_get_arena(node));
}

static int join_derive_properties(struct logical_node *node, struct sherd_error *)
{
	const struct join *self = node->state;
	bool is_shuffle_elided = are_copartitioned(self, node);

	node->derived = (struct derived_properties){
		.output.partition_count = node->input.partition_count,
		.shuffle = is_shuffle_elided ? SHUFFLE_SAVED : SHUFFLE_REQUIRED,
		.shuffle_reason =
			is_shuffle_elided
				? "no shuffle: both inputs have the same partitions of the key"
				: "shuffle, unless RIGHT fits in memory: the inputs are not "
				  "co-partitioned",
		.memory_consumers = 1,
	};
	if (!self->row_builder)
		node->derived.output.placement = node->input.placement;
	return 0;
}

static int join_lower(struct logical_node *node, struct physical_plan *plan,
		      struct sherd_error *err)
{
	struct join *self = node->state;
	bool needs_width =
		self->row_builder &&
		join_row_builder_needs_width(self->row_builder, self->rules->unmatched_left);

	self->base.op.is_split_independent = !self->rules->unmatched_right;
	physical_plan_add(
		plan,
		(struct physical_node){
			.kind = PHYSICAL_EXCHANGE,
			.op = &self->base.op,
			.exchange = { .is_partitioned = node->derived.shuffle == SHUFFLE_SAVED &&
							!needs_width,
				      .build_op = &self->right_op,
				      .emits_unmatched_build = self->rules->unmatched_right,
				      .has_build_dependent_schema = needs_width } });
	return hash_join_new(
		&self->hash_join,
		&(struct hash_join_config){
			.rules = *self->rules,
			.build = build_output_row,
			.state = self,
			.left_bytes = node->input.estimated_bytes,
			.right_bytes = node->right->fragment.properties.estimated_bytes,
			.left_op = &self->base.op,
			.right_op = &self->right_op },
		node_get_context(node), err);
}

const struct step_type join_step = {
	.info = { .name = "join",
		  .group = GROUP_SHUFFLE,
		  .usage = "LEFT RIGHT -k KEY",
		  .summary = "Add the fields of RIGHT to the LEFT records with its key",
		  .description = "LEFT's order and partitions are kept. If only RIGHT is given, "
				 "LEFT is the previous step, or else standard input. Neither side "
				 "needs to fit in memory.",
		  .example = "join events.csv users.csv -k user --type left" },
	.options = OPTION_SPECS(&key_option, &right_key_option, &type_option, &to_option),
	.required_options = OPTION_SPECS(&key_option),
	.changes_schema = true,
	.has_right_input = true,
	.costs.is_streaming = true,
	.bind = join_bind,
	.derive_properties = join_derive_properties,
	.lower = join_lower,
};
