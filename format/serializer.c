/* Serialises unsigned LEB128 numbers, and strings and lists with a length prefix. */
#include "format/serializer.h"

static void append_bytes(struct serializer *serializer, const void *data, size_t size)
{
	struct sherd_error unused;

	serializer->is_out_of_memory = serializer->is_out_of_memory ||
				       buffer_append(serializer->output, data, size, &unused) < 0;
}

static uint64_t read_varint(struct serializer *serializer)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64 && serializer->input.size && !serializer->is_malformed;
	     shift += 7) {
		unsigned char byte = (unsigned char)serializer->input.data[0];

		serializer->input = slice_skip(serializer->input, 1);
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	serializer->is_malformed = true;
	return 0;
}

uint64_t serialize_number(struct serializer *serializer, uint64_t value, uint64_t max_value)
{
	unsigned char bytes[10];
	size_t size = 0;

	if (!serializer->output) {
		value = read_varint(serializer);
		serializer->is_malformed |= value > max_value;
		return serializer->is_malformed ? 0 : value;
	}
	for (uint64_t rest = value; !size || rest; rest >>= 7)
		bytes[size++] = (unsigned char)((rest & 0x7f) | (rest > 0x7f ? 0x80 : 0));
	append_bytes(serializer, bytes, size);
	return value;
}

void serialize_u64(struct serializer *serializer, uint64_t *value)
{
	*value = serialize_number(serializer, *value, UINT64_MAX);
}

void serialize_u32(struct serializer *serializer, uint32_t *value)
{
	*value = (uint32_t)serialize_number(serializer, *value, UINT32_MAX);
}

void serialize_bool(struct serializer *serializer, bool *value)
{
	*value = serialize_number(serializer, *value, 1);
}

/* Every element takes at least one byte, which bounds the allocation for a corrupt count. */
static uint32_t serialize_length(struct serializer *serializer, size_t value)
{
	uint64_t count = serialize_number(serializer, value, UINT32_MAX);

	serializer->is_malformed |= !serializer->output && count > serializer->input.size;
	return serializer->is_malformed || serializer->is_out_of_memory ? 0 : (uint32_t)count;
}

void serialize_bytes(struct serializer *serializer, struct slice *value)
{
	size_t size = serialize_length(serializer, value->size);

	if (serializer->output) {
		append_bytes(serializer, value->data, size);
		return;
	}
	*value = (struct slice){ "", 0 };
	if (size)
		*value = (struct slice){ arena_copy_string(
						 serializer->arena,
						 (struct slice){ serializer->input.data, size }),
					 size };
	serializer->is_out_of_memory |= !value->data;
	serializer->input = slice_skip(serializer->input, size);
}

void serialize_string(struct serializer *serializer, const char **value)
{
	struct slice text = slice_from_string(*value ? *value : "");

	serialize_bytes(serializer, &text);
	*value = text.data;
}

void *serialize_list(struct serializer *serializer, void *items, uint32_t *count, size_t size,
		     void (*serialize_item)(struct serializer *serializer, void *item))
{
	uint32_t item_count = serialize_length(serializer, *count);

	if (!serializer->output) {
		items = item_count ? arena_alloc(serializer->arena, item_count, size) : nullptr;
		serializer->is_out_of_memory |= item_count && !items;
		*count = item_count = items ? item_count : 0;
	}
	for (uint32_t i = 0; i < item_count; i++)
		serialize_item(serializer, (char *)items + i * size);
	return items;
}

int serializer_encode(struct buffer *to, enum envelope_kind kind, const struct store_id *store,
		      serialize_fn *serialize, void *item, struct sherd_error *err)
{
	static const char zeros[ENVELOPE_HEADER_BYTES];
	struct serializer serializer = { .output = to };

	to->size = 0;
	append_bytes(&serializer, zeros, ENVELOPE_HEADER_BYTES);
	serialize(&serializer, item);
	append_bytes(&serializer, zeros, ENVELOPE_BYTES - ENVELOPE_HEADER_BYTES);
	if (serializer.is_out_of_memory)
		return fail_no_memory(err);
	if (serializer.is_malformed)
		return fail(err, "internal error: the manifest's tables are inconsistent");
	envelope_finalize(to->data, to->size, kind, store);
	return 0;
}

int serializer_decode(struct slice bytes, enum envelope_kind kind, const struct store_id *store,
		      struct serializer serializer, serialize_fn *serialize, void *item,
		      const char *path, struct sherd_error *err)
{
	TRY(envelope_decode(bytes, kind, store, &serializer.input, path, err));
	serialize(&serializer, item);
	if (serializer.is_out_of_memory)
		return fail_no_memory(err);
	return serializer.is_malformed || serializer.input.size
		       ? fail_damaged(err, "%s is damaged", path)
		       : 0;
}
