/* The summary and the tree that --explain prints. Neither contains text that the user supplied. */
#include "plan/explain.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "plan/planner_rules.h"

struct line {
	char text[256];
};

PRINTF_LIKE(1, 2) static struct line format_line(const char *format, ...)
{
	struct line line;
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(line.text, sizeof line.text, format, arguments);
	va_end(arguments);
	return line;
}

static struct line format_partitions(uint32_t count)
{
	if (count == PARTITIONS_UNKNOWN)
		return format_line("partitions counted as it runs");
	return format_line("%" PRIu32 " partition%s", count, count == 1 ? "" : "s");
}

static int append_summary(struct buffer *text, const char *name, const char *kind,
			  uint32_t partition_count, struct sherd_error *err)
{
	struct line line =
		format_line("%-13s%-15s%s\n", name, kind, format_partitions(partition_count).text);

	return buffer_append(text, line.text, strlen(line.text), err);
}

int explain_logical_plan(const struct logical_plan *plan, struct buffer *text,
			 struct sherd_error *err)
{
	static const char *const kinds[] = {
		[SHUFFLE_NONE] = "narrow",
		[SHUFFLE_REQUIRED] = "shuffle",
		[SHUFFLE_SAVED] = "shuffle saved",
	};
	const struct plan_fragment *input = &plan->inputs->fragment;

	TRY(append_summary(text, "input", get_format_name(input->schema->format),
			   input->properties.partition_count, err));
	for (const struct logical_node *node = plan->first; node; node = node->next)
		TRY(append_summary(text, node->step->type->info.name, kinds[node->derived.shuffle],
				   node->derived.output.partition_count, err));
	return 0;
}

/* A node of the printed tree. Its first child is the node that was added before it. */
struct tree_node {
	struct line label;
	const char *note; /* Printed below the label, or nullptr. */
	unsigned stage;
	const struct plan_input *right; /* The second child, or nullptr. */
};

struct tree {
	const struct logical_plan *plan;
	const struct execution_mode *mode;
	struct buffer nodes;
	unsigned stage;
	bool is_indexed; /* Whether the records at the last node are indexed. */
};

static int add_tree_node(struct tree *tree, struct line label, struct sherd_error *err)
{
	struct tree_node node = { .label = label, .stage = tree->stage };

	return buffer_append(&tree->nodes, &node, sizeof node, err);
}

static struct tree_node *get_last_tree_node(const struct tree *tree)
{
	return &BUFFER_ITEMS(&tree->nodes,
			     struct tree_node)[BUFFER_COUNT(&tree->nodes, struct tree_node) - 1];
}

static int add_stage_boundary(struct tree *tree, const char *label, struct sherd_error *err)
{
	TRY(add_tree_node(tree, format_line("%s", label), err));
	tree->stage++;
	tree->is_indexed = true;
	return 0;
}

static int add_materialization(struct tree *tree, struct sherd_error *err)
{
	if (tree->is_indexed)
		return 0;
	return add_stage_boundary(
		tree,
		tree->mode->is_staged ? "materialize in the store"
				      : "materialize in a spool (for plain files, only an index)",
		err);
}

static int add_exchange(struct tree *tree, const struct physical_node *node,
			struct sherd_error *err)
{
	static const char *const transports[] = {
		[TRANSPORT_LOCAL] = "local exchange",
		[TRANSPORT_PER_TASK] = "one task's partitions at a time",
		[TRANSPORT_OUTPUT] = "directly into the output's partitions",
		[TRANSPORT_STORED] = "stored exchange",
	};
	static const char *const join_algorithms[] = {
		[TRANSPORT_LOCAL] = "hash join, or sort-merge join if RIGHT exceeds memory",
		[TRANSPORT_PER_TASK] = "co-partitioned hash join",
		[TRANSPORT_STORED] = "sort-merge join",
	};
	const struct exchange_type *type = ((struct exchange_operator *)node->op)->type;
	enum exchange_transport transport = choose_transport(tree->mode, node);
	bool is_shuffled =
		transport == TRANSPORT_STORED && type->distribution != DISTRIBUTE_BY_PARTITION;

	if (is_shuffled && type->distribution == DISTRIBUTE_BY_RANGE)
		TRY(add_materialization(tree, err));
	if (is_shuffled)
		TRY(add_stage_boundary(tree,
				       type->distribution == DISTRIBUTE_BY_RANGE
					       ? "shuffle write by sampled key ranges"
					       : "shuffle write by hash",
				       err));
	TRY(add_tree_node(tree,
			  format_line("%s: %s (%s)", node->op->step_name,
				      node->exchange.build_op ? join_algorithms[transport]
							      : node->description,
				      transports[transport]),
			  err));
	get_last_tree_node(tree)->right = node->logical->right;
	get_last_tree_node(tree)->note = node->logical->derived.shuffle_reason;
	if (is_shuffled && (type->bypass_streaming ||
			    ((struct exchange_operator *)node->op)->order_restore_exchange))
		TRY(add_stage_boundary(tree, "shuffle write to restore the input order", err));
	tree->is_indexed = false;
	return transport == TRANSPORT_STORED && !is_shuffled ? add_materialization(tree, err) : 0;
}

static int add_physical_node(struct tree *tree, const struct physical_node *node,
			     struct sherd_error *err)
{
	const struct logical_node *logical = node->logical;
	bool uses_index = node->kind == PHYSICAL_COUNT && tree->is_indexed;

	if (node->kind == PHYSICAL_EXCHANGE)
		return add_exchange(tree, node, err);
	if (node->kind == PHYSICAL_INDEX_OPERATION &&
	    (tree->is_indexed || !can_stream_index_operation(tree->mode, node))) {
		TRY(add_materialization(tree, err));
		uses_index = true;
	}
	if (node->kind == PHYSICAL_COUNT && !uses_index && tree->mode->is_staged)
		TRY(add_stage_boundary(tree, "count the records of each task", err));
	TRY(add_tree_node(tree,
			  format_line("%s: %s%s", logical->step->type->info.name, node->description,
				      uses_index ? " (from the index)" : ""),
			  err));
	tree->is_indexed = uses_index && node->kind != PHYSICAL_COUNT && !node->index.is_limit;
	if (node->kind == PHYSICAL_SUBPROCESS && tree->mode->has_checkpoints && logical->next &&
	    !logical->may_stop_early)
		return add_stage_boundary(tree, "materialize in the store", err);
	return 0;
}

static int add_step(struct tree *tree, struct logical_node *node, struct sherd_error *err)
{
	struct physical_plan physical = { .logical = node };

	if (node->derived.requires_index)
		TRY(add_materialization(tree, err));
	node->input.has_whole_partitions |= tree->is_indexed;
	TRY(node->step->type->lower(node, &physical, err));
	for (size_t i = 0; i < physical.node_count; i++)
		TRY(add_physical_node(tree, &physical.nodes[i], err));
	if (physical.node_count)
		return 0;
	TRY(add_tree_node(tree, format_line("%s: no operator", node->step->type->info.name), err));
	get_last_tree_node(tree)->note = node->derived.shuffle_reason;
	return 0;
}

static struct line format_scan(const struct plan_input *input)
{
	return format_line(
		"scan %s: %s, %s",
		input->dataset	  ? "dataset"
		: input->is_files ? (input->fragment.pipeline.source->is_local ? "stream" : "files")
				  : "files and datasets",
		get_format_name(input->fragment.schema->format),
		format_partitions(input->fragment.properties.partition_count).text);
}

static int build_tree(struct tree *tree, struct sherd_error *err)
{
	static const char *const outputs[] = { [TO_FILE] = "file or standard output",
					       [TO_DIRECTORY] = "directory",
					       [TO_DATASET] = "dataset" };
	const struct logical_plan *plan = tree->plan;

	TRY(add_tree_node(tree, format_scan(plan->inputs), err));
	if (needs_input_stage(plan, tree->mode, plan->inputs))
		TRY(add_stage_boundary(
			tree, is_ingest(plan) ? "store as blocks" : "index the files", err));
	for (struct logical_node *node = plan->first; node; node = node->next)
		TRY(add_step(tree, node, err));
	return add_tree_node(
		tree,
		format_line("write %s: %s, %s", outputs[plan->output.kind],
			    get_format_name(plan->last->schema->format),
			    format_partitions(plan->last->derived.output.partition_count).text),
		err);
}

static int print_indented(struct buffer *text, size_t depth, const char *prefix, const char *label,
			  struct sherd_error *err)
{
	for (size_t i = 0; i < depth; i++)
		TRY(buffer_append(text, "  ", 2, err));
	TRY(buffer_append(text, prefix, strlen(prefix), err));
	TRY(buffer_append(text, label, strlen(label), err));
	return buffer_append(text, "\n", 1, err);
}

static int print_tree(const struct tree *tree, struct buffer *text, struct sherd_error *err)
{
	const struct tree_node *nodes = BUFFER_ITEMS(&tree->nodes, struct tree_node);
	size_t count = BUFFER_COUNT(&tree->nodes, struct tree_node);

	for (size_t i = count; i--;) {
		TRY(print_indented(text, count - 1 - i,
				   format_line("[stage %u] ", nodes[i].stage).text,
				   nodes[i].label.text, err));
		if (nodes[i].note)
			TRY(print_indented(text, count - i, "# ", nodes[i].note, err));
	}
	for (size_t i = 0; i < count; i++)
		if (nodes[i].right)
			TRY(print_indented(text, count - i, "[right] ",
					   format_scan(nodes[i].right).text, err));
	return 0;
}

int explain_physical_plan(struct logical_plan *plan, const struct execution_mode *mode,
			  struct buffer *text, struct sherd_error *err)
{
	struct tree tree = { .plan = plan,
			     .mode = mode,
			     .stage = 1,
			     .is_indexed = plan->inputs->fragment.properties.is_indexed };
	int rc = build_tree(&tree, err);

	if (rc == 0)
		rc = print_tree(&tree, text, err);
	buffer_release(&tree.nodes);
	return rc;
}
