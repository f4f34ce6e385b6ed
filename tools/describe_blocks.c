/* Prints the block table of `sherd info`, with the partitions that hold each block's records. */
#include <inttypes.h>

#include "cli.h"
#include "describe.h"

constexpr int SUMMARY_ROWS = 16;

static struct short_text format_range(size_t first, size_t last)
{
	struct short_text result;

	(void)snprintf(result.text, sizeof result.text, first == last ? "%zu" : "%zu-%zu", first,
		       last);
	return result;
}

struct partition_cursor {
	size_t partition;
	uint64_t first_record_number; /* Number of the partition's first record. */
};

/* Returns the partition of a record. `record_number` must not decrease between calls. */
static size_t find_partition(const struct sherd_dataset *dataset, struct partition_cursor *cursor,
			     uint64_t record_number)
{
	while (cursor->partition + 1 < dataset->partition_count &&
	       cursor->first_record_number + dataset->partitions[cursor->partition].records <=
		       record_number)
		cursor->first_record_number += dataset->partitions[cursor->partition++].records;
	return cursor->partition;
}

static struct sherd_block sum_blocks(const struct sherd_dataset *dataset, size_t first, size_t end)
{
	struct sherd_block sum = { .first_record = dataset->blocks[first].first_record };

	for (size_t i = first; i < end; i++) {
		sum.bytes += dataset->blocks[i].bytes;
		sum.records += dataset->blocks[i].records;
	}
	return sum;
}

void print_blocks(const struct sherd_dataset *dataset)
{
	size_t count = dataset->block_count;
	size_t blocks_per_row = count > ROWS_MAX ? (count + SUMMARY_ROWS - 1) / SUMMARY_ROWS : 1;
	struct partition_cursor cursor = {};
	uint64_t record_number = 0;
	bool is_mapped;

	if (!count)
		return;
	/* Blocks cannot be mapped to partitions after a union with a dataset that has no blocks. */
	is_mapped = sum_blocks(dataset, 0, count).records == dataset->records;
	(void)printf("\n%15s %11s %14s %16s%s\n", "BLOCK", "RECORDS", "BYTES", "FIRST RECORD AT",
		     is_mapped ? "  IN PARTITION" : "");
	for (size_t first = 0; first < count; first += blocks_per_row) {
		size_t end = first + blocks_per_row < count ? first + blocks_per_row : count;
		struct sherd_block sum = sum_blocks(dataset, first, end);
		size_t offset = (size_t)sum.first_record,
		       first_partition = find_partition(dataset, &cursor, record_number);

		(void)printf("%15s %11" PRIu64 " %14" PRIu64 " %16s",
			     format_range(first, end - 1).text, sum.records, sum.bytes,
			     sum.first_record < 0 ? "none" : format_range(offset, offset).text);
		record_number += sum.records;
		if (is_mapped && sum.records)
			(void)printf("  %s", format_range(first_partition,
							  find_partition(dataset, &cursor,
									 record_number - 1))
						     .text);
		(void)putchar('\n');
	}
}
