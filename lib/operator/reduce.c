/* reduce: hash aggregation. Workers pre-aggregate, and the exchange merges the partial states. */
#include "data/key_columns.h"
#include "exchange/output_batcher.h"
#include "exchange/partial_aggregate.h"
#include "expression/aggregate.h"
#include "operator/key_exchange.h"

/* The merged aggregate state of one key. */
struct group_state {
	char *state;
	struct big_decimal_accumulator *overflow; /* One for each sum and mean. */
};

struct reduce {
	struct key_exchange input; /* With --all, its key has no parts. */
	struct partial_aggregate *partial_aggregate;
	struct aggregate *aggregates;
	size_t aggregate_count;
	/*
	 * In JSON, 7 and "7" are equal keys. If true, the state starts with a flag for each key
	 * part that was a string in any record, so the output is independent of record order.
	 */
	bool tracks_string_keys;
	struct aggregate_layout layout;
	struct group_state carried_group; /* State of a key that spans several morsels. */
	struct row_writer writer;
};

static uint64_t get_string_flag(size_t part)
{
	return (uint64_t)1 << MIN(part, 63);
}

static void set_string_flags(const struct key *key, const struct hash_table *table,
			     const uint32_t *row_offsets, const struct column *columns,
			     size_t first, size_t count)
{
	for (size_t p = 0; p < key->count; p++) {
		const struct value *values =
			columns[key->parts[p].column_ref->column_index].values + first;

		for (size_t i = 0; i < count; i++)
			if (values[i].kind == VALUE_TEXT)
				*(uint64_t *)(void *)hash_table_get_row(table, row_offsets[i])
					 ->state |= get_string_flag(p);
	}
}

static int assign_global_key(struct keyed_batch *keyed, size_t count, struct worker *worker)
{
	struct value *keys;

	TRY(SCRATCH_ARRAY(worker, keys, count));
	TRY(SCRATCH_ARRAY(worker, keyed->sort_prefixes, count));
	for (size_t i = 0; i < count; i++) {
		keys[i] = make_null_value();
		keyed->sort_prefixes[i] = 0;
	}
	keyed->keys = keys;
	return 0;
}

/*
 * If a value does not fit the accumulator of its row, the row is evicted to the exchange and
 * reset, and the value is added again.
 */
static int update_aggregates(const struct reduce *self, const struct hash_table *table,
			     const uint32_t *row_offsets, const struct column *columns,
			     size_t first, size_t count, struct worker *worker)
{
	struct buffer_stack_node **mark = scratch_mark(worker);
	struct eviction_buffer evicted = {};

	for (size_t a = 0; a < self->aggregate_count; a++)
		for (size_t added_count = 0; added_count < count;) {
			added_count += aggregate_add(&self->aggregates[a], table,
						     row_offsets + added_count, columns,
						     first + added_count, count - added_count);
			if (added_count < count)
				TRY(partial_aggregate_evict(self->partial_aggregate, worker,
							    &evicted, table,
							    row_offsets[added_count]));
		}
	TRY(partial_aggregate_send(self->partial_aggregate, worker, &evicted));
	scratch_rewind(worker, mark);
	return 0;
}

static int reduce_push(struct physical_operator *op, struct worker *worker, struct batch *batch)
{
	struct reduce *self = (struct reduce *)op;
	struct key_partitioner *partitioner = &self->input.partitioner;
	uint32_t row_offsets[PARTIAL_AGGREGATE_BATCH_KEYS];
	struct keyed_batch keyed;

	if (partitioner->key.count) {
		TRY(key_partitioner_read(partitioner, worker, batch, &keyed));
	} else {
		TRY(column_reader_read_valid(&partitioner->column_reader, worker, batch,
					     &keyed.columns));
		TRY(assign_global_key(&keyed, batch->count, worker));
	}
	for (size_t first = 0; first < batch->count; first += PARTIAL_AGGREGATE_BATCH_KEYS) {
		size_t count = MIN(batch->count - first, PARTIAL_AGGREGATE_BATCH_KEYS);
		const struct hash_table *table;

		TRY(partial_aggregate_find(self->partial_aggregate, worker,
					   keyed.sort_prefixes + first, keyed.keys + first, count,
					   row_offsets, &table));
		if (self->tracks_string_keys)
			set_string_flags(&partitioner->key, table, row_offsets, keyed.columns,
					 first, count);
		TRY(update_aggregates(self, table, row_offsets, keyed.columns, first, count,
				      worker));
	}
	return 0;
}

static void merge_state(const struct reduce *self, const struct group_state *group,
			const char *partial_state)
{
	if (self->tracks_string_keys)
		store_le64(group->state, load_le64(group->state) | load_le64(partial_state));
	for (size_t a = 0; a < self->aggregate_count; a++)
		aggregate_merge(&self->aggregates[a], group->state, partial_state, group->overflow);
}

/*
 * Merges the state that earlier morsels saved for this morsel's last key into `group`, and saves
 * the result if the key continues. Must be called in the ordered section.
 */
static void carry_group_state(struct reduce *self, const struct group_state *group,
			      const struct sorted_tuples *sorted)
{
	if (sorted->continues_from_previous) {
		merge_state(self, group, self->carried_group.state);
		for (size_t a = 0; a < self->layout.overflow_count; a++)
			big_decimal_accumulator_merge(&group->overflow[a],
						      &self->carried_group.overflow[a]);
	}
	if (sorted->continues_in_next) {
		memcpy(self->carried_group.state, group->state, self->layout.state_size);
		memcpy(self->carried_group.overflow, group->overflow,
		       self->layout.overflow_count * sizeof *group->overflow);
	}
}

/* Scratch memory for converting the states of one morsel to records. */
struct finalizer {
	struct output_batcher batcher;
	struct group_state group;
	char *partial_state, *results;
	struct value *values;
	struct buffer *decoded;
};

static int build_group_row(const struct reduce *self, struct finalizer *finalizer,
			   const struct shuffle_tuple *tuple, struct worker *worker)
{
	const struct key *key = &self->input.partitioner.key;
	uint64_t string_flags =
		self->tracks_string_keys ? *(uint64_t *)(void *)finalizer->group.state : UINT64_MAX;
	struct rejected_records rejects;

	rejects.first_index = SIZE_MAX;
	rejects.flags = nullptr;
	TRY(scratch_reserve(worker, finalizer->decoded,
			    key_get_decoded_bound(key, tuple->key_size)));
	key_decode(
		key,
		(struct value){ .data = tuple->key, .size = tuple->key_size, .kind = VALUE_TEXT },
		finalizer->values, finalizer->decoded->data);
	for (size_t p = 0; p < key->count; p++)
		if (key->parts[p].type == COLUMN_TEXT && finalizer->values[p].kind == VALUE_TEXT &&
		    !(string_flags & get_string_flag(p)))
			finalizer->values[p].kind = VALUE_LITERAL;
	for (size_t a = 0; a < self->aggregate_count; a++)
		finalizer->values[key->count + a] = aggregate_finalize(
			&self->aggregates[a], finalizer->group.state, finalizer->group.overflow,
			finalizer->results + a * DECIMAL_TEXT_MAX, worker->context);
	if (output_batcher_is_full(&finalizer->batcher))
		TRY(output_batcher_flush(&finalizer->batcher, false));
	TRY(output_batcher_set_partition(
		&finalizer->batcher,
		(uint32_t)fast_range64(tuple->sort_prefix,
				       operator_get_partition_count(&self->input.base.op))));
	TRY(row_writer_build_row(&self->writer, &finalizer->batcher.builder, finalizer->values,
				 key->count + self->aggregate_count, &rejects, 0));
	return rejects.first_index ? 0 : fail(&worker->error, "reduce: %s", rejects.reason);
}

static struct shuffle_tuple merge_group_states(const struct reduce *self,
					       const struct finalizer *finalizer,
					       const struct sort_entry *entries, size_t count)
{
	struct shuffle_tuple first = tuple_unpack(entries[0].packed);

	decode_state(finalizer->group.state, self->layout.state_size, first.payload);
	for (size_t i = 1; i < count; i++) {
		decode_state(finalizer->partial_state, self->layout.state_size,
			     tuple_unpack(entries[i].packed).payload);
		merge_state(self, &finalizer->group, finalizer->partial_state);
	}
	return first;
}

static int finalize_groups(void *state, struct worker *worker, const struct sorted_tuples *sorted)
{
	struct reduce *self = state;
	struct finalizer finalizer;

	TRY(output_batcher_init(&finalizer.batcher, self->input.base.op.next, worker));
	TRY(scratch_alloc(worker, self->layout.state_size, &finalizer.group.state));
	TRY(SCRATCH_ARRAY(worker, finalizer.group.overflow, self->layout.overflow_count));
	for (size_t a = 0; a < self->layout.overflow_count; a++)
		finalizer.group.overflow[a].is_used = false;
	TRY(scratch_alloc(worker, self->layout.state_size, &finalizer.partial_state));
	TRY(scratch_alloc(worker, self->aggregate_count * DECIMAL_TEXT_MAX, &finalizer.results));
	TRY(SCRATCH_ARRAY(worker, finalizer.values,
			  self->input.partitioner.key.count + self->aggregate_count));
	TRY(scratch_alloc_buffer(worker, 0, &finalizer.decoded));
	for (size_t first = 0, end; first < sorted->count; first = end) {
		struct shuffle_tuple tuple;

		end = sorted_find_key_end(sorted, first);
		__builtin_prefetch(sorted->entries[MIN(end + 16, sorted->count - 1)].packed + 24);
		tuple = merge_group_states(self, &finalizer, sorted->entries + first, end - first);
		if (end == sorted->count) {
			TRY(operator_enter_ordered(&self->input.base.op, worker));
			carry_group_state(self, &finalizer.group, sorted);
			ordered_section_leave(&self->input.base.op.ordered_section, worker);
		}
		if (!sorted->continues_in_next)
			TRY(build_group_row(self, &finalizer, &tuple, worker));
	}
	return output_batcher_flush(&finalizer.batcher, true);
}

/* Creates the single group of --all, which is emitted even if the input is empty. */
static int add_empty_group(void *state, struct worker *worker, size_t)
{
	const struct reduce *self = state;
	struct value key = make_null_value();
	const struct hash_table *table;
	uint32_t row_offset;

	return partial_aggregate_find(self->partial_aggregate, worker, &(uint64_t){}, &key, 1,
				      &row_offset, &table);
}

static int reduce_flush_writer(struct physical_operator *op, bool, struct worker_group *workers,
			       struct sherd_error *err)
{
	return partial_aggregate_flush(((struct reduce *)op)->partial_aggregate, workers, err);
}

static int reduce_read(struct physical_operator *op, bool final, struct worker_group *workers,
		       struct sherd_error *err)
{
	struct reduce *self = (struct reduce *)op;

	if (!self->input.partitioner.key.count) {
		TRY(worker_group_for_each(workers, 1, add_empty_group, self, err));
		TRY(reduce_flush_writer(op, final, workers, err));
	}
	return exchange_drain(self->input.base.exchange, final, finalize_groups, self, workers,
			      err);
}

static const struct option_spec all_option = {
	.info = { .name = "all", .help = "one group of all records" },
	.kind = OPTION_FLAG,
};

static const struct option_spec aggregate_options[] = {
	[AGGREGATE_COUNT] = { .info = { .name = "count", .help = "the number of records" } },
#define FIELD_AGGREGATE(option_name, text) \
	{ .info = { .name = (option_name), .value_name = "FIELD", .help = text "; repeatable" }, \
	  .kind = OPTION_FIELD, \
	  .is_repeatable = true }
	[AGGREGATE_SUM] = FIELD_AGGREGATE("sum", "the field's sum"),
	[AGGREGATE_MIN] = FIELD_AGGREGATE("min", "its minimum"),
	[AGGREGATE_MAX] = FIELD_AGGREGATE("max", "its maximum"),
	[AGGREGATE_MEAN] = FIELD_AGGREGATE("mean", "its mean"),
};

static int bind_aggregates(struct reduce *self, const struct step *step, struct sherd_error *err)
{
	struct column_reader *column_reader = &self->input.partitioner.column_reader;
	size_t option_count = 0;

	for (const struct option_value *value = step->options.first; value; value = value->next)
		option_count++;
	self->aggregates =
		arena_alloc(column_reader->arena, option_count, sizeof *self->aggregates);
	if (!self->aggregates)
		return fail_no_memory(err);
	self->tracks_string_keys = key_columns_have_types(column_reader->dialect);
	self->layout.state_size = self->tracks_string_keys ? sizeof(uint64_t) : 0;
	for (const struct option_value *value = step->options.first; value; value = value->next)
		for (enum aggregate_function function = 0; function < COUNT_OF(aggregate_options);
		     function++)
			if (value->spec == &aggregate_options[function])
				TRY(aggregate_init(&self->aggregates[self->aggregate_count++],
						   function, value->text, column_reader,
						   &self->layout, err));
	self->carried_group = (struct group_state){
		.state = arena_alloc(column_reader->arena, 1, self->layout.state_size),
		.overflow = arena_alloc(column_reader->arena, self->layout.overflow_count,
					sizeof(struct big_decimal_accumulator)),
	};
	return self->carried_group.state && self->carried_group.overflow ? 0 : fail_no_memory(err);
}

static int init_writer(struct reduce *self, const struct logical_node *node,
		       struct sherd_error *err)
{
	struct row_writer_config config = { .input_dialect = node->input_schema,
					    .format = node_get_output_format(node),
					    .column_count = (uint32_t)self->aggregate_count,
					    .has_header = has_column_names(node->input_schema) };

	config.names = arena_alloc(node_get_arena(node), config.column_count, sizeof *config.names);
	if (!config.names)
		return fail_no_memory(err);
	for (size_t a = 0; a < self->aggregate_count; a++)
		config.names[a] = self->aggregates[a].name;
	return key_columns_init_writer(&self->writer, &self->input.partitioner.key, &config,
				       node_get_worker(node), err);
}

static int reduce_bind(struct logical_node *node, struct sherd_error *err)
{
	static const struct operator_type type = { .start_task = exchange_operator_start_task,
						   .push = reduce_push,
						   .flush = exchange_operator_flush,
						   .is_unordered = true };
	static const struct exchange_type exchange_type = { .flush_writer = reduce_flush_writer,
							    .read = reduce_read };
	struct reduce *self = node->state = node_new_operator(node, sizeof *self, &type);
	bool is_global = has_option(&node->step->options, &all_option);

	if (!self)
		return fail_no_memory(err);
	self->input.base.type = &exchange_type;
	if (is_global)
		self->input.partitioner =
			(struct key_partitioner){ .column_reader = node_make_column_reader(node),
						  .partitions = 1 };
	else
		TRY(key_exchange_bind(
			&self->input, node,
			key_columns_require_split(node->input_schema, node_get_output_format(node)),
			err));
	TRY(bind_aggregates(self, node->step, err));
	if (is_global && !self->aggregate_count)
		return fail_usage(err, "--all needs --count, --sum, --min, --max or --mean");
	TRY(init_writer(self, node, err));
	self->input.partitioner.column_reader.rejects_lone_surrogates =
		self->writer.dialect.format != FORMAT_JSONL;
	node->schema = &self->writer.dialect;
	return 0;
}

/*
 * The output is partitioned by its first fields, if those parse as the same key. A null text is
 * read back from a table as empty, which changes the partition unless it is a whole key that is
 * hashed.
 */
static int derive_output_placement(const struct reduce *self, struct logical_node *node,
				   struct sherd_error *err)
{
	struct partition_layout *placement = &node->derived.output.placement, input = *placement;
	struct column_reader input_reader = node_make_column_reader(node);
	struct column_reader output_reader = { .dialect = node->schema,
					       .arena = input_reader.arena };
	struct key key;

	*placement = (struct partition_layout){};
	if (self->input.partitioner.function.call || self->writer.is_first_value_serialized ||
	    (!key_columns_preserve_null(node->input_schema, node->schema) &&
	     (self->input.partitioner.key.count > 1 || input.partitioner != PARTITIONER_HASH)))
		return 0;
	TRY(key_bind(&key, input.key, KEY_FOR_ORDERING, &input_reader, err));
	TRY(key_rebind_as_first_columns(&key, &output_reader, err));
	*placement =
		(struct partition_layout){ .partitioner = input.partitioner, .key = key.canonical };
	return 0;
}

static int reduce_derive_properties(struct logical_node *node, struct sherd_error *err)
{
	struct reduce *self = node->state;

	if (has_option(&node->step->options, &all_option)) {
		node->derived = (struct derived_properties){
			.output.partition_count = 1,
			.shuffle = SHUFFLE_REQUIRED,
			.shuffle_reason = "shuffle: all partial aggregates are merged into one",
			.memory_consumers = 1,
		};
		return 0;
	}
	TRY(key_exchange_derive_properties(&self->input, node, err));
	return derive_output_placement(self, node, err);
}

static int reduce_lower(struct logical_node *node, struct physical_plan *plan,
			struct sherd_error *err)
{
	struct reduce *self = node->state;
	size_t memory = node_get_context(node)->budget.operator_memory_limit;
	size_t partial_aggregate_memory =
		memory_budget_get_quota(&node_get_context(node)->budget, QUOTA_PARTIAL_AGGREGATE);

	TRY(key_exchange_lower(&self->input, plan, "partial and final hash aggregation",
			       memory - partial_aggregate_memory, err));
	return partial_aggregate_new(&self->partial_aggregate, self->input.base.exchange,
				     self->layout.state_size, partial_aggregate_memory,
				     node_get_context(node), err);
}

const struct step_type reduce_step = {
	.info = { .name = "reduce",
		  .group = GROUP_SHUFFLE,
		  .usage = "[INPUT...]",
		  .summary = "Make a record for each key, with its aggregates",
		  .description = "The default key is the whole record. Aggregates follow it in the "
				 "order given, named count, sum_FIELD and so on. Sums are exact, "
				 "and missing values are skipped.",
		  .example = "reduce @logs -k user --count --sum bytes" },
	.options =
		OPTION_SPECS(&key_option, &all_option, &aggregate_options[AGGREGATE_COUNT],
			     &aggregate_options[AGGREGATE_SUM], &aggregate_options[AGGREGATE_MIN],
			     &aggregate_options[AGGREGATE_MAX], &aggregate_options[AGGREGATE_MEAN],
			     &partitions_option, &by_option, &to_option),
	.exclusive_options = { OPTION_SPECS(&key_option, &all_option),
			       OPTION_SPECS(&partitions_option, &all_option) },
	.changes_schema = true,
	.is_blocking = true,
	.costs = { .reduction_factor = 16, .stored_passes = 3 },
	.bind = reduce_bind,
	.derive_properties = reduce_derive_properties,
	.lower = reduce_lower,
};
