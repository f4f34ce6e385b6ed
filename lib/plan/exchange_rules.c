/* Planner rules that choose an exchange's transport, and connect its writer and reader to that. */
#include "plan/planner_rules.h"

/* Plain files need no large extents, and small tasks need little memory. */
constexpr size_t FILE_OUTPUT_TASK_BYTES = 16 * MIB;

static struct exchange_operator *get_exchange(const struct physical_node *node)
{
	return (struct exchange_operator *)node->op;
}

/* A compressed part file needs its batches consecutively: see connector/sink_writer.h. */
static bool accepts_interleaved_partitions(const struct plan_output *sink)
{
	return sink &&
	       (sink->kind == TO_DATASET || (sink->kind == TO_DIRECTORY && !sink->is_compressed));
}

enum exchange_transport choose_transport(const struct execution_mode *mode,
					 const struct physical_node *node)
{
	const struct logical_node *logical = node->logical;
	const struct exchange_type *type = get_exchange(node)->type;
	/* A stored shuffle would make a streaming operator read all of its input. */
	bool can_store = mode->is_staged && !(type->bypass_streaming && logical->may_stop_early);

	if (type->distribution == DISTRIBUTE_BY_PARTITION &&
	    accepts_interleaved_partitions(logical->sink))
		return TRANSPORT_OUTPUT;
	if (can_store && node->exchange.emits_unmatched_build)
		return TRANSPORT_STORED;
	if (node->exchange.is_partitioned && logical->input.has_whole_partitions)
		return TRANSPORT_PER_TASK;
	if (node->exchange.build_op &&
	    logical->right->fragment.properties.estimated_bytes <= mode->max_broadcast_bytes)
		return TRANSPORT_LOCAL;
	return can_store ? TRANSPORT_STORED : TRANSPORT_LOCAL;
}

static int append_exchange(struct rule_args args, struct sherd_error *err)
{
	struct exchange_operator *exchange = get_exchange(args.node);
	struct properties *properties = &args.fragment->properties;

	exchange->config.bytes = properties->estimated_bytes;
	exchange->config.is_size_reliable &= fragment_is_size_reliable(args.fragment);
	TRY(exchange_operator_open(exchange, err));
	exchange->op.spans_tasks = !exchange->is_per_task;
	fragment_append(args.fragment, &exchange->op);
	properties->has_whole_partitions = exchange->is_per_task &&
					   args.node->exchange.is_partitioned &&
					   !args.node->exchange.build_op;
	return 0;
}

/* Each task writes an extent of each partition. The stored partitions are the shuffle's output. */
static int plan_partition_extents(struct rule_args args, enum exchange_transport transport)
{
	struct exchange_operator *exchange = get_exchange(args.node);
	bool writes_files =
		!args.planner->mode.is_staged && args.node->logical->sink->kind == TO_DIRECTORY;

	exchange->is_per_task = true;
	exchange->config.is_size_reliable = false;
	exchange->op.task_bytes = get_shuffle_task_bytes(
		exchange->op.partitions, writes_files ? FILE_OUTPUT_TASK_BYTES : TASK_BYTES);
	if (transport == TRANSPORT_STORED)
		TRY(SCHEDULE(args, store_fragment));
	return SCHEDULE(args, ensure_numbered, append_exchange);
}

static int append_probe(struct rule_args args, struct sherd_error *err)
{
	struct exchange_operator *exchange = get_exchange(args.node);

	TRY(append_exchange(args, err));
	args.fragment->has_build_side = true;
	args.fragment->is_schema_unknown |=
		args.planner->mode.is_distributed && args.node->exchange.has_build_dependent_schema;
	return exchange->type->finish_binding(exchange, args.planner->stage.result.has_run, err);
}

static int adopt_shuffle_files(struct rule_args args, struct sherd_error *)
{
	const struct stage_result *result = &args.planner->stage.result;

	stored_shuffle_add_input(&args.planner->shuffle, result->records,
				 result->input_partition_count);
	return 0;
}

static int write_shuffle(struct rule_args args, struct sherd_error *err)
{
	struct physical_operator *writer;

	TRY(stored_shuffle_new_writer(&writer, &args.planner->shuffle, args.fragment->pipeline.last,
				      &args.planner->context->arena, err));
	writer->step_name = args.node->op->step_name;
	fragment_append(args.fragment, writer);
	return emit_stage(args, (struct stage){ .kind = STAGE_STORE, .content = CONTENT_BYTES },
			  adopt_shuffle_files);
}

static int read_shuffle(struct rule_args args, struct sherd_error *err)
{
	struct exchange_operator *exchange = args.planner->shuffle.exchange_op;
	struct source *source;

	if (exchange && exchange->type->finish_binding)
		TRY(exchange->type->finish_binding(exchange, true, err));
	TRY(stored_shuffle_new_reader(&source, &args.planner->shuffle, args.fragment->schema,
				      &args.planner->context->arena, err));
	fragment_start(args.fragment, source);
	return 0;
}

static int restore_input_order(struct rule_args args, struct sherd_error *err)
{
	const struct exchange_operator *exchange = get_exchange(args.node);
	const struct properties *properties = &args.fragment->properties;

	if (!exchange->order_restore_exchange)
		return 0;
	TRY(stored_shuffle_init_order_restore(
		&args.planner->shuffle, exchange, properties->estimated_bytes,
		properties->partition_count, &args.planner->context->arena, err));
	return SCHEDULE(args, write_shuffle, read_shuffle);
}

static int compute_splitters(void *state, struct indexed_source *input, struct buffer *value,
			     struct sherd_error *err)
{
	struct planner *planner = state;
	uint32_t partition_count = planner->shuffle.exchange_op->op.partitions;

	return stored_shuffle_sample_splitters(
		&planner->shuffle, input, partition_count ? partition_count : PARTITIONS_UNKNOWN,
		value, planner->logical->workers, err);
}

static int adopt_splitters(struct rule_args args, struct sherd_error *)
{
	stored_shuffle_use_splitters(&args.planner->shuffle, args.planner->stage.result.value);
	return 0;
}

static int broadcast_splitters(struct rule_args args, struct sherd_error *)
{
	args.planner->shuffle.config.bytes = args.fragment->properties.estimated_bytes;
	return emit_stage(args,
			  (struct stage){ .kind = STAGE_BROADCAST,
					  .compute = compute_splitters,
					  .compute_state = args.planner },
			  adopt_splitters);
}

static int configure_shuffle(struct rule_args args, struct sherd_error *err)
{
	const struct exchange_operator *exchange = get_exchange(args.node);
	const struct plan_input *right = args.node->logical->right;
	struct stored_shuffle *shuffle = &args.planner->shuffle;

	shuffle->config = exchange->config;
	if (args.node->exchange.build_op)
		shuffle->config.bytes += right->fragment.properties.estimated_bytes;
	/* A single key needs exactly one bucket. */
	if (exchange->has_single_key)
		shuffle->config.bytes = 0;
	if (exchange->type->distribution == DISTRIBUTE_BY_RANGE)
		return 0;
	return stored_shuffle_use_hash_buckets(shuffle, args.fragment->properties.partition_count,
					       args.planner->context, err);
}

static int shuffle_right_input(struct rule_args args, struct sherd_error *)
{
	struct planner *planner = args.planner;

	if (!args.node->exchange.build_op)
		return 0;
	planner->build_node = (struct physical_node){ .logical = args.node->logical,
						      .op = args.node->exchange.build_op };
	args.fragment = &args.node->logical->right->fragment;
	args.node = &planner->build_node;
	return SCHEDULE(args, ensure_numbered, append_operator, write_shuffle);
}

static int plan_stored_shuffle(struct rule_args args)
{
	struct exchange_operator *exchange = get_exchange(args.node);

	if (exchange->type->bypass_streaming)
		exchange->type->bypass_streaming(exchange);
	args.planner->shuffle = (struct stored_shuffle){ .exchange_op = exchange,
							 .exchange = exchange->exchange,
							 .config = exchange->config };
	TRY(SCHEDULE(args, ensure_numbered, append_exchange, configure_shuffle, shuffle_right_input,
		     write_shuffle, read_shuffle, restore_input_order));
	if (exchange->type->distribution == DISTRIBUTE_BY_RANGE)
		return SCHEDULE(args, ensure_indexed, broadcast_splitters);
	/*
	 * An upstream join loaded its build side assuming that its pipeline is the next stage.
	 * Materialize that pipeline before the stage that shuffles this join's right input.
	 */
	if (args.node->exchange.build_op && args.fragment->has_build_side &&
	    args.planner->mode.is_distributed)
		return SCHEDULE(args, ensure_indexed);
	return 0;
}

static int connect_transport(struct rule_args args, enum exchange_transport transport)
{
	struct exchange_operator *exchange = get_exchange(args.node);

	if (exchange->type->distribution == DISTRIBUTE_BY_PARTITION && transport != TRANSPORT_LOCAL)
		return plan_partition_extents(args, transport);
	if (transport == TRANSPORT_STORED)
		return plan_stored_shuffle(args);
	exchange->is_per_task = transport == TRANSPORT_PER_TASK;
	if (args.node->exchange.build_op)
		return emit_stage(args, (struct stage){ .kind = STAGE_BUILD }, append_probe);
	return SCHEDULE(args, append_exchange);
}

static int compute_transport(void *state, struct indexed_source *, struct buffer *value,
			     struct sherd_error *err)
{
	const struct planner *planner = state;
	enum exchange_transport transport = choose_transport(&planner->mode, planner->stage.node);

	return buffer_append(value, &transport, sizeof transport, err);
}

static int adopt_transport(struct rule_args args, struct sherd_error *)
{
	return connect_transport(
		args, *BUFFER_ITEMS(args.planner->stage.result.value, enum exchange_transport));
}

int plan_exchange(struct rule_args args, struct sherd_error *)
{
	/* A join's transport depends on --memory, which can differ between processes and runs. */
	if (args.node->exchange.build_op && args.planner->mode.is_staged)
		return emit_stage(args,
				  (struct stage){ .kind = STAGE_BROADCAST,
						  .compute = compute_transport,
						  .compute_state = args.planner },
				  adopt_transport);
	return connect_transport(args, choose_transport(&args.planner->mode, args.node));
}
