/* Enumerates the input splits of a text scan. */
#include "connector/text/text_splits.h"

struct text_splits {
	struct source source;
	struct text_scan_config config;
};

bool text_split_ends_file(const struct source *source, const struct input_split *split)
{
	const struct text_splits *self = (const struct text_splits *)source;

	return !split->to || split->to == self->config.inputs[split->end - 1].size;
}

static bool text_splits_next(const struct source *source, const struct split_policy *policy,
			     struct input_split *split)
{
	const struct text_scan_config *config = &((const struct text_splits *)source)->config;
	uint64_t split_bytes = MAX(policy->bytes / config->block_size, 1) * config->block_size,
		 bytes = 0;
	bool continues_file = !text_split_ends_file(source, split);
	uint32_t first = split->end - continues_file;

	*split = (struct input_split){ .first = first,
				       .end = first,
				       .from = continues_file ? split->to : 0 };
	for (; split->end < config->input_count &&
	       split_policy_needs_more(policy, split->end - first, bytes);
	     split->end++) {
		const struct input_file *input = &config->inputs[split->end];

		if (continues_file ||
		    (input->access == ACCESS_RANDOM && input->size > split_bytes)) {
			if (split->end == first) {
				split->to = MIN(split->from + split_bytes, input->size);
				split->end++;
			}
			break;
		}
		bytes += input_estimate_text_bytes(input);
	}
	return split->end > first;
}

static int text_splits_restrict(struct source **source, const struct input_split *split,
				struct worker_group *workers, struct sherd_error *err)
{
	const struct text_scan_config *config = &((struct text_splits *)*source)->config;

	return split ? text_scan_new_for_split(source, config, split, workers, err)
		     : text_scan_new(source, config, workers, err);
}

int text_splits_new(struct source **out, const struct text_scan_config *config,
		    const struct dialect *dialect, struct arena *arena, struct sherd_error *err)
{
	static const struct source_type type = { .next_split = text_splits_next,
						 .restrict_to_split = text_splits_restrict };
	struct text_splits *self = arena_alloc(arena, 1, sizeof *self);

	if (!self)
		return fail_no_memory(err);
	*self = (struct text_splits){ .source = { .type = &type, .dialect = *dialect },
				      .config = *config };
	*out = &self->source;
	return text_scan_measure(config, *out, err);
}
