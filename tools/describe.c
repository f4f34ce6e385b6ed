/* Prints the table of `sherd ls` and the top-level sections of `sherd info`. */
#include "describe.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

static void print_partitioning(const struct sherd_dataset *dataset, const char *prefix)
{
	if (dataset->partitioner)
		(void)printf("%s%s %s %s", prefix,
			     dataset->sorted_by ? "sorted" : dataset->partitioner,
			     dataset->sorted_by ? "by" : "of",
			     strcmp(dataset->key, "*") ? escape_text(dataset->key).text
						       : "the whole record");
	(void)putchar('\n');
}

static int update_name_width(void *state, const struct sherd_dataset *dataset, struct sherd_error *)
{
	int *name_width = state, columns = 1 + measure_text_columns(dataset->name);

	*name_width = columns > *name_width ? columns : *name_width;
	return 0;
}

static int print_dataset_row(void *name_width, const struct sherd_dataset *dataset,
			     struct sherd_error *)
{
	(void)printf("@%s%*s  %-6s %11" PRIu64 " %10s %10s %10zu", dataset->name,
		     *(int *)name_width - 1 - measure_text_columns(dataset->name), "",
		     dataset->format, dataset->records, format_size(dataset->bytes).text,
		     format_size(dataset->stored_bytes).text, dataset->partition_count);
	print_partitioning(dataset, "  ");
	return 0;
}

int print_listing(const char *store, struct sherd_error *err)
{
	int name_width = 0,
	    rc = sherd_store_describe(store, nullptr, update_name_width, &name_width, err);

	if (rc < 0 || !name_width)
		return rc;
	name_width = name_width < measure_text_columns("NAME") ? measure_text_columns("NAME")
							       : name_width;
	(void)printf("%-*s  %-6s %11s %10s %10s %10s\n", name_width, "NAME", "FORMAT", "RECORDS",
		     "SIZE", "STORED", "PARTITIONS");
	return sherd_store_describe(store, nullptr, print_dataset_row, &name_width, err);
}

int print_info(void *, const struct sherd_dataset *dataset, struct sherd_error *err)
{
	struct terminal_style style = get_terminal_style(STDOUT_FILENO);

	(void)printf("@%s: %s of %s, %s (%s stored in %s)\n%s", dataset->name,
		     format_count(dataset->records, "record").text, dataset->format,
		     format_size(dataset->bytes).text, format_size(dataset->stored_bytes).text,
		     format_count(dataset->file_count, "file").text,
		     format_count(dataset->partition_count, "partition").text);
	print_partitioning(dataset, ", ");
	if (!print_partitions(dataset, &style))
		return set_error(err, SHERD_FAILED, "out of memory");
	print_blocks(dataset);
	print_lineage(dataset, &style);
	return 0;
}
