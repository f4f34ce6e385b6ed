/* Java's hashCode and Spark's Murmur3 variant, which must match Spark bit for bit. */
#include "exchange/spark_hash.h"

#include "base/text.h"

constexpr int SQL_SEED = 42;
constexpr int REPLACEMENT_CHARACTER = 0xfffd;

static uint32_t get_non_negative_remainder(uint32_t hash, uint32_t partitions)
{
	int32_t remainder = (int32_t)hash % (int32_t)partitions;

	return (uint32_t)(remainder < 0 ? remainder + (int32_t)partitions : remainder);
}

/* Stores the integer in `*bits`. Returns false if Spark would read the value as null. */
static bool read_integer(const struct column *column, size_t index, uint64_t *bits)
{
	int64_t integer = 0;
	bool is_present = column->numbers[index].kind == DECIMAL_VALID &&
			  decimal_to_integer(&column->numbers[index], &integer);

	*bits = (uint64_t)integer;
	return is_present;
}

/* Java's String.hashCode, which hashes UTF-16 code units. */
static uint32_t hash_java_string(struct slice text)
{
	uint32_t hash = 0;

	while (text.size) {
		uint32_t code = (unsigned char)text.data[0];
		size_t length = code < 0x80 ? 1 : utf8_decode(text, &code);

		code = length ? code : REPLACEMENT_CHARACTER;
		if (code > 0xffff) {
			hash = 31 * hash + 0xd800 + ((code - 0x10000) >> 10);
			code = 0xdc00 + (code & 0x3ff);
		}
		hash = 31 * hash + code;
		text = slice_skip(text, MAX(length, 1));
	}
	return hash;
}

uint32_t spark_rdd_partition(const struct key *key, const struct column *columns, size_t index,
			     uint32_t partitions)
{
	const struct key_part *part = &key->parts[0];
	const struct column *column = &columns[part->column_ref->column_index];
	uint64_t bits;

	if (part->type == COLUMN_TEXT)
		bits = hash_java_string(value_to_slice(column->values[index]));
	else if (read_integer(column, index, &bits) && part->type == COLUMN_INT64)
		bits ^= bits >> 32;
	return get_non_negative_remainder((uint32_t)bits, partitions);
}

static uint32_t rotate_left(uint32_t word, unsigned bit_count)
{
	return word << bit_count | word >> (32 - bit_count);
}

/* Spark's Murmur3 differs from the standard one in its tail: each byte is mixed as a signed word.
 */
static uint32_t hash_murmur3(struct slice bytes, uint32_t hash)
{
	for (size_t offset = 0; offset < bytes.size;) {
		bool is_whole_word = bytes.size - offset >= 4;
		uint32_t word = is_whole_word ? load_le32(bytes.data + offset)
					      : (uint32_t)(int8_t)bytes.data[offset];

		hash = rotate_left(hash ^ rotate_left(word * 0xcc9e2d51, 15) * 0x1b873593, 13) * 5 +
		       0xe6546b64;
		offset += is_whole_word ? 4 : 1;
	}
	hash ^= (uint32_t)bytes.size;
	hash = (hash ^ hash >> 16) * 0x85ebca6b;
	hash = (hash ^ hash >> 13) * 0xc2b2ae35;
	return hash ^ hash >> 16;
}

uint32_t spark_sql_partition(const struct key *key, const struct column *columns, size_t index,
			     uint32_t partitions, bool empty_is_null)
{
	uint32_t hash = SQL_SEED;

	for (const struct key_part *part = key->parts; part < key->parts + key->count; part++) {
		const struct column *column = &columns[part->column_ref->column_index];
		char bytes[8];
		uint64_t bits;

		if (part->type == COLUMN_TEXT) {
			struct value value = column->values[index];

			if (empty_is_null ? value.size > 0 : value.kind != VALUE_NULL)
				hash = hash_murmur3(value_to_slice(value), hash);
		} else if (read_integer(column, index, &bits)) {
			store_le64(bytes, bits);
			hash = hash_murmur3(
				(struct slice){ bytes, part->type == COLUMN_INT32 ? 4 : 8 }, hash);
		}
	}
	return get_non_negative_remainder(hash, partitions);
}
