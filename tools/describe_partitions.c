/* Prints the partition section of `sherd info`: sizes as bars or a histogram, nodes and skew. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "describe.h"

constexpr int BAR_COLUMNS_MAX = 40;
constexpr int HISTOGRAM_BINS = 8;
constexpr int LARGEST_SHOWN = 5;
constexpr int NODES_SHOWN = 16;
constexpr double SKEW_THRESHOLD = 1.5; /* Largest partition size divided by the mean. */

typedef const struct sherd_partition *partition_row;

static int compare_by_size_descending(const void *a, const void *b)
{
	partition_row x = *(const partition_row *)a, y = *(const partition_row *)b;

	return x->bytes != y->bytes ? (x->bytes < y->bytes) - (x->bytes > y->bytes)
				    : (x > y) - (x < y);
}

static int compare_by_node(const void *a, const void *b)
{
	partition_row x = *(const partition_row *)a, y = *(const partition_row *)b;

	return strverscmp(x->node ? x->node : "", y->node ? y->node : "");
}

static void finish_line_with_bar(const struct terminal_style *style, int column, uint64_t value,
				 uint64_t max_value)
{
	int available_columns = style->columns - 1 - (column + 2);

	if (value && available_columns > 0) {
		(void)fputs("  ", stdout);
		(void)print_bar(stdout, style, (double)value / (double)max_value,
				available_columns < BAR_COLUMNS_MAX ? available_columns
								    : BAR_COLUMNS_MAX);
	}
	(void)putchar('\n');
}

static void print_rows(const struct sherd_dataset *dataset, const char *title,
		       const partition_row *rows, size_t count, const struct terminal_style *style)
{
	uint64_t largest = 0;
	int node_columns = 0;

	for (size_t i = 0; i < count; i++) {
		int columns = rows[i]->node
				      ? 2 + measure_text_columns(escape_text(rows[i]->node).text)
				      : 0;

		node_columns = columns > node_columns ? columns : node_columns;
		largest = rows[i]->bytes > largest ? rows[i]->bytes : largest;
	}
	(void)printf("\n%9s %11s %10s %10s%s\n", title, "RECORDS", "SIZE", "STORED",
		     node_columns ? "  NODE" : "");
	for (size_t i = 0; i < count; i++) {
		int column = printf("%9td %11" PRIu64 " %10s %10s", rows[i] - dataset->partitions,
				    rows[i]->records, format_size(rows[i]->bytes).text,
				    format_size(rows[i]->stored_bytes).text);

		if (node_columns)
			column += printf("  %-*s", node_columns - 2,
					 escape_text(rows[i]->node ? rows[i]->node : "-").text);
		finish_line_with_bar(style, column, rows[i]->bytes, largest);
	}
}

/* `rows` is sorted by descending size. */
static void print_histogram(const partition_row *rows, size_t count,
			    const struct terminal_style *style)
{
	uint64_t min_bytes = rows[count - 1]->bytes,
		 bin_width = (rows[0]->bytes - min_bytes) / HISTOGRAM_BINS + 1;
	uint64_t bins[HISTOGRAM_BINS] = {}, max_bin_count = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t bin_count = ++bins[(rows[i]->bytes - min_bytes) / bin_width];

		max_bin_count = bin_count > max_bin_count ? bin_count : max_bin_count;
	}
	(void)printf("Smallest %s, median %s, largest %s.\n\n%21s %10s\n",
		     format_size(min_bytes).text, format_size(rows[count / 2]->bytes).text,
		     format_size(rows[0]->bytes).text, "SIZE FROM", "PARTITIONS");
	for (size_t i = 0; i < HISTOGRAM_BINS && min_bytes + i * bin_width <= rows[0]->bytes; i++)
		finish_line_with_bar(style,
				     printf("%21s %10" PRIu64,
					    format_size(min_bytes + i * bin_width).text, bins[i]),
				     bins[i], max_bin_count);
}

static void print_nodes(partition_row *rows, size_t count)
{
	size_t node_count = 0;

	qsort((void *)rows, count, sizeof *rows, compare_by_node);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && !compare_by_node(&rows[first], &rows[end]))
			end++;
		if (!rows[first]->node)
			continue;
		if (!node_count)
			(void)printf("\n%21s %10s\n", "NODE", "PARTITIONS");
		if (node_count++ < NODES_SHOWN)
			(void)printf("%21s %10zu\n", escape_text(rows[first]->node).text,
				     end - first);
	}
	if (node_count > NODES_SHOWN)
		(void)printf("and %s\n", format_count(node_count - NODES_SHOWN, "more node").text);
}

static void print_skew(const struct sherd_dataset *dataset, const struct terminal_style *style)
{
	size_t count = dataset->partition_count, empty_count = 0, largest = 0;
	double fraction;

	if (count < 2 || !dataset->bytes)
		return;
	for (size_t i = 0; i < count; i++) {
		empty_count += !dataset->partitions[i].records;
		largest = dataset->partitions[i].bytes > dataset->partitions[largest].bytes
				  ? i
				  : largest;
	}
	fraction = (double)dataset->partitions[largest].bytes / (double)dataset->bytes;
	if (fraction * (double)count < SKEW_THRESHOLD)
		(void)printf("Little skew: the largest partition is %.2f times the mean.\n",
			     fraction * (double)count);
	else
		(void)printf("%sSkew:%s partition %zu is %.2f times the mean, and holds %.3g%% of "
			     "the bytes.\n",
			     style->warning, style->reset, largest, fraction * (double)count,
			     fraction * 100);
	if (empty_count)
		(void)printf("%s %s empty.\n", format_count(empty_count, "partition").text,
			     empty_count == 1 ? "is" : "are");
}

bool print_partitions(const struct sherd_dataset *dataset, const struct terminal_style *style)
{
	size_t count = dataset->partition_count;
	partition_row *rows = calloc(count + 1, sizeof *rows);

	if (!rows)
		return false;
	for (size_t i = 0; i < count; i++)
		rows[i] = &dataset->partitions[i];
	if (count <= ROWS_MAX) {
		print_rows(dataset, "PARTITION", rows, count, style);
		print_skew(dataset, style);
	} else {
		qsort((void *)rows, count, sizeof *rows, compare_by_size_descending);
		print_histogram(rows, count, style);
		print_rows(dataset, "LARGEST", rows, LARGEST_SHOWN, style);
		print_skew(dataset, style);
		print_nodes(rows, count);
	}
	free((void *)rows);
	return true;
}
