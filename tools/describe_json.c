/* Prints the output of `sherd ls --json` and `sherd info --json`. */
#include <jansson.h>
#include <stdlib.h>

#include "cli.h"
#include "describe.h"

/* JSON requires UTF-8, so text with other bytes, such as an argument or a key, is escaped. */
static json_t *text_to_json(const char *text)
{
	json_t *string = text ? json_string(text) : json_null();

	return string || !text ? string : json_string(escape_text(text).text);
}

static json_t *summary_to_json(const struct sherd_dataset *dataset)
{
	json_t *partitioner = dataset->partitioner
				      ? json_pack("{ss so}", "by", dataset->partitioner, "key",
						  text_to_json(dataset->key))
				      : json_null();

	return json_pack("{ss ss sI sI sI so so}", "name", dataset->name, "format", dataset->format,
			 "records", (json_int_t)dataset->records, "bytes",
			 (json_int_t)dataset->bytes, "stored_bytes",
			 (json_int_t)dataset->stored_bytes, "partitioner", partitioner, "sorted_by",
			 text_to_json(dataset->sorted_by));
}

static json_t *block_to_json(const struct sherd_dataset *dataset, size_t i)
{
	const struct sherd_block *block = &dataset->blocks[i];

	return json_pack("{sI so sI}", "bytes", (json_int_t)block->bytes, "first_record",
			 block->first_record < 0 ? json_null() : json_integer(block->first_record),
			 "records", (json_int_t)block->records);
}

static json_t *partition_to_json(const struct sherd_dataset *dataset, size_t i)
{
	const struct sherd_partition *partition = &dataset->partitions[i];

	return json_pack("{sI sI sI so}", "records", (json_int_t)partition->records, "bytes",
			 (json_int_t)partition->bytes, "stored_bytes",
			 (json_int_t)partition->stored_bytes, "node",
			 text_to_json(partition->node));
}

static json_t *file_to_json(const struct sherd_dataset *dataset, size_t i)
{
	return json_string(dataset->files[i]);
}

static json_t *ancestor_to_json(const struct sherd_dataset *dataset, size_t i)
{
	const struct sherd_ancestor *ancestor = &dataset->lineage[i];

	return json_pack("{so so sb}", "step", text_to_json(ancestor->step), "arguments",
			 text_to_json(ancestor->arguments), "shuffled", ancestor->shuffled);
}

/* Jansson escapes only C0 controls, but a terminal may also interpret DEL and C1 controls. */
static void print_with_escaped_controls(const char *json)
{
	for (const unsigned char *byte = (const unsigned char *)json; *byte; byte++) {
		bool is_c1_control = byte[0] == 0xc2 && byte[1] >= 0x80 && byte[1] < 0xa0;

		byte += is_c1_control;
		if (is_c1_control || *byte == 0x7f)
			(void)printf("\\u%04X", *byte);
		else
			(void)putchar(*byte);
	}
}

/* Takes ownership of `value`. A write error is detected when standard output is flushed. */
static bool print_json(json_t *value, size_t flags)
{
	char *json = json_dumps(value, flags | JSON_ENCODE_ANY);

	json_decref(value);
	if (!json)
		return false;
	print_with_escaped_controls(json);
	free(json);
	return true;
}

/* Prints one element at a time, because a JSON tree of 100,000 elements would take over 100 MB. */
static bool print_array(const char *name, const struct sherd_dataset *dataset, size_t count,
			json_t *(*element_to_json)(const struct sherd_dataset *dataset, size_t i))
{
	(void)printf(", \"%s\": [", name);
	for (size_t i = 0; i < count; i++) {
		(void)fputs(i ? ", " : "", stdout);
		if (!print_json(element_to_json(dataset, i), 0))
			return false;
	}
	(void)putchar(']');
	return true;
}

int print_info_json(void *, const struct sherd_dataset *dataset, struct sherd_error *err)
{
	(void)putchar('{');
	if (!print_json(summary_to_json(dataset), JSON_EMBED) ||
	    !print_array("blocks", dataset, dataset->block_count, block_to_json) ||
	    !print_array("partitions", dataset, dataset->partition_count, partition_to_json) ||
	    !print_array("files", dataset, dataset->file_count, file_to_json) ||
	    !print_array("lineage", dataset, dataset->lineage_count, ancestor_to_json))
		return set_error(err, SHERD_FAILED, "out of memory");
	(void)puts("}");
	return 0;
}

static int add_to_listing(void *array, const struct sherd_dataset *dataset, struct sherd_error *err)
{
	json_t *object = summary_to_json(dataset);
	int failed = json_object_set_new(object, "partitions",
					 json_integer((json_int_t)dataset->partition_count));

	failed |= json_array_append_new(array, object);
	return failed ? set_error(err, SHERD_FAILED, "out of memory") : 0;
}

int print_listing_json(const char *store, struct sherd_error *err)
{
	json_t *array = json_array();
	int rc = sherd_store_describe(store, nullptr, add_to_listing, array, err);

	if (rc < 0)
		json_decref(array);
	else if (print_json(array, 0))
		(void)putchar('\n');
	else
		rc = set_error(err, SHERD_FAILED, "out of memory");
	return rc;
}
