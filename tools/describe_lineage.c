/*
 * Prints a lineage as a tree. For each job, the lineage array holds the lineages of its input
 * datasets, in operand order, and then its own steps. The array is therefore parsed from the end:
 * each step's arguments show whether it starts a job and how many datasets it reads. An array that
 * does not parse as one tree, for example because its oldest steps were dropped, is printed as a
 * list.
 */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "describe.h"

constexpr int STEPS_MAX = 1000; /* Also bounds the recursion depth. */
constexpr int NO_STEP = -1;
constexpr int INDENT_DEPTH_MAX = 8; /* Beyond this depth, a sole parent is not indented further. */
#define SHUFFLE_MARK "  (shuffle)"

struct operand_counts {
	size_t count, dataset_count;
};

struct tree {
	const struct sherd_ancestor *steps;
	const struct terminal_style *style;
	int unparsed_count; /* Steps below this index are not yet in the tree. */
	struct {
		int first_parent, next_sibling;
	} nodes[STEPS_MAX];
};

/* Returns the start of the next argument. Arguments use shell quoting. */
static const char *skip_argument(const char *text)
{
	for (bool is_quoted = false; *text && (is_quoted || *text != ' '); text++) {
		if (*text == '\'')
			is_quoted = !is_quoted;
		else if (!is_quoted && *text == '\\' && text[1])
			text++;
	}
	return text + (*text == ' ');
}

/* A user-defined function is recorded as '(function)', in the position of an option. */
static bool is_operand(const char *argument)
{
	return *argument && (argument[0] != '-' || !argument[1] || argument[1] == ' ') &&
	       strcmp(argument, "'(function)'") != 0;
}

/*
 * Operands precede options. A long list ends with "(and N more)"; those N operands are assumed to
 * be of the same kind as the last one listed.
 */
static struct operand_counts count_operands(const struct sherd_ancestor *step)
{
	struct operand_counts counts = {};
	const char *argument = step->arguments;
	bool is_dataset = false;

	if (!strcmp(step->step, "lookup"))
		return (struct operand_counts){ .count = 1, .dataset_count = 1 };
	for (; is_operand(argument); argument = skip_argument(argument)) {
		if (*argument == '(') {
			counts.dataset_count +=
				is_dataset ? strtoul(skip_argument(argument), nullptr, 10) : 0;
			break;
		}
		is_dataset = argument[*argument == '\''] == '@';
		counts.dataset_count += is_dataset;
		counts.count++;
	}
	return counts;
}

static bool starts_job(const struct tree *tree, int step)
{
	size_t right_input_count = !strcmp(tree->steps[step].step, "join");

	return !step || count_operands(&tree->steps[step]).count > right_input_count;
}

static void prepend_parent(struct tree *tree, int step, int parent)
{
	tree->nodes[parent].next_sibling = tree->nodes[step].first_parent;
	tree->nodes[step].first_parent = parent;
}

/* Parses the last unparsed job and its ancestors. Returns its last step, or NO_STEP. */
static int parse_job(struct tree *tree)
{
	int last = tree->unparsed_count - 1, first = last;

	if (last < 0)
		return NO_STEP;
	while (!starts_job(tree, first))
		first--;
	tree->unparsed_count = first;
	for (int step = last; step >= first; step--) {
		for (size_t remaining = count_operands(&tree->steps[step]).dataset_count; remaining;
		     remaining--) {
			int parent = parse_job(tree);

			if (parent == NO_STEP)
				return NO_STEP;
			prepend_parent(tree, step, parent);
		}
		if (step > first)
			prepend_parent(tree, step, step - 1);
	}
	return last;
}

static void print_step(const struct sherd_ancestor *step, const struct terminal_style *style,
		       int column)
{
	int available_columns =
		style->columns - 1 - column - (step->shuffled ? (int)strlen(SHUFFLE_MARK) : 0);
	char line[4 * SHERD_MESSAGE_MAX];

	(void)snprintf(line, sizeof line, "%s%s%s", step->step, *step->arguments ? " " : "",
		       step->arguments);
	print_clipped(stdout, escape_text(line).text,
		      style->is_terminal ? available_columns : INT_MAX);
	if (step->shuffled)
		(void)printf("%s" SHUFFLE_MARK "%s", style->accent, style->reset);
	(void)putchar('\n');
}

/* One level of indentation, linked to the enclosing levels. */
struct margin {
	const struct margin *outer;
	bool has_next_sibling; /* True if a later sibling follows. */
	int depth;
};

static void print_margin(const struct margin *margin, const struct terminal_style *style,
			 bool has_branch)
{
	static const char *const connectors[2][2][2] = {
		{ { "   ", "|  " }, { "`- ", "|- " } },
		{ { "   ", "│  " }, { "└─ ", "├─ " } },
	};

	if (!margin->depth)
		return;
	print_margin(margin->outer, style, false);
	(void)fputs(connectors[style->supports_unicode][has_branch][margin->has_next_sibling],
		    stdout);
}

static void print_parents(const struct tree *tree, int first, const struct margin *outer)
{
	for (int step = first; step != NO_STEP; step = tree->nodes[step].next_sibling) {
		struct margin child_margin = { .outer = outer,
					       .has_next_sibling =
						       tree->nodes[step].next_sibling != NO_STEP,
					       .depth = outer->depth + 1 };
		bool has_branch = step != first || child_margin.has_next_sibling ||
				  outer->depth < INDENT_DEPTH_MAX;
		const struct margin *margin = has_branch ? &child_margin : outer;

		print_margin(margin, tree->style, has_branch);
		print_step(&tree->steps[step], tree->style, 3 * margin->depth);
		print_parents(tree, tree->nodes[step].first_parent, margin);
	}
}

void print_lineage(const struct sherd_dataset *dataset, const struct terminal_style *style)
{
	struct tree tree = { .steps = dataset->lineage,
			     .style = style,
			     .unparsed_count = (int)dataset->lineage_count };
	int root;

	for (size_t i = 0; i < STEPS_MAX; i++)
		tree.nodes[i].first_parent = tree.nodes[i].next_sibling = NO_STEP;
	root = dataset->lineage_count <= STEPS_MAX ? parse_job(&tree) : NO_STEP;
	if (root != NO_STEP && !tree.unparsed_count) {
		(void)printf("\nLINEAGE\n@%s\n", dataset->name);
		print_parents(&tree, root, &(struct margin){});
		return;
	}
	(void)puts("\nLINEAGE, oldest first");
	for (size_t i = 0; i < dataset->lineage_count; i++)
		print_step(&dataset->lineage[i], style, printf("  "));
}
