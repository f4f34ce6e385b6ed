/*
 * The scanners, compiled once for each instruction set. The including file defines SCANNER,
 * SCANNER_NAME, KERNEL (the functions' attributes) and
 *
 *	uint64_t match_byte(const char *block, char byte)
 *
 * which sets bit i if byte i of the 64 at `block` is `byte`. It may also define
 * write_marks_vectorized() and prefix_xor().
 */

static KERNEL ALWAYS_INLINE uint64_t make_low_mask(size_t count)
{
	return count >= 64 ? UINT64_MAX : ((uint64_t)1 << count) - 1;
}

/*
 * Writes the offset of each set bit. Writes `group_size` entries unconditionally to avoid branches.
 */
static KERNEL ALWAYS_INLINE uint32_t *write_marks(uint32_t *marks, size_t base, uint64_t bits,
						  int group_size)
{
	uint32_t *end = marks + __builtin_popcountll(bits);

#ifdef HAS_VECTORIZED_MARKS
	write_marks_vectorized(marks, base, bits, group_size);
#else
	do {
#pragma GCC unroll 24
		for (int i = 0; i < group_size; i++) {
			*marks++ = (uint32_t)base + (uint32_t)__builtin_ctzll(bits | 1ULL << 63);
			bits &= bits - 1;
		}
		group_size = 8;
	} while (bits);
#endif
	return end;
}

static KERNEL ALWAYS_INLINE size_t find_bytes(struct scan *scan, char byte, uint32_t *marks,
					      size_t max_marks, int group_size)
{
	const char *data = scan->data;
	size_t offset = scan->offset, end = scan->end;
	uint32_t *next = marks;

	for (; offset + 64 <= end && next < marks + max_marks; offset += 64)
		next = write_marks(next, offset, match_byte(data + offset, byte), group_size);
	if (offset < end && next < marks + max_marks) {
		next = write_marks(next, offset,
				   match_byte(data + offset, byte) & make_low_mask(end - offset),
				   group_size);
		offset += 64;
	}
	scan->offset = offset;
	return (size_t)(next - marks);
}

static KERNEL size_t scan_bytes(struct scan *scan, char byte, uint32_t *marks, size_t max_marks)
{
	/* A block typically has few line terminators and many separators. */
	return byte == '\n' ? find_bytes(scan, byte, marks, max_marks, 2)
			    : find_bytes(scan, byte, marks, max_marks, 8);
}

/* Returns the mask of CRs in `block` that are followed by LF. */
static KERNEL ALWAYS_INLINE uint64_t find_crlf_starts(const char *block, size_t remaining,
						      uint64_t carriage_returns)
{
	return carriage_returns ? carriage_returns & match_byte(block + 1, '\n') &
					  make_low_mask(remaining - 1)
				: 0;
}

static KERNEL size_t scan_words(struct scan *scan, uint32_t *marks, size_t max_marks)
{
	struct scan state = *scan;
	uint32_t *next = marks;

	/* If a word reaches the end of the last block, one more iteration marks its end. */
	for (; (state.offset < state.end || state.in_word) && next < marks + max_marks;
	     state.offset += 64) {
		const char *block = state.data + state.offset;
		size_t remaining = state.end - state.offset;
		uint64_t blanks =
			match_byte(block, ' ') | match_byte(block, '\t') | match_byte(block, '\n');
		uint64_t words = ~blanks & make_low_mask(remaining);

		words &= ~find_crlf_starts(block, remaining, match_byte(block, '\r') & words);
		next = write_marks(next, state.offset, words ^ (words << 1 | state.in_word), 24);
		state.in_word = words >> 63;
	}
	*scan = state;
	return (size_t)(next - marks);
}

#ifndef HAS_PREFIX_XOR
/* Sets each bit that has an odd number of set bits at or below it. */
static KERNEL ALWAYS_INLINE uint64_t prefix_xor(uint64_t bits)
{
#pragma GCC unroll 6
	for (int shift = 1; shift < 64; shift *= 2)
		bits ^= bits << shift;
	return bits;
}
#endif

/*
 * Returns the mask of bytes inside quotes. A quote is syntax only if it opens or closes a field or
 * doubles a closing quote. Other quotes are literal, and are removed from `quotes` one at a time.
 */
static KERNEL ALWAYS_INLINE uint64_t find_quoted(struct scan *state, uint64_t quotes,
						 uint64_t delimiters, uint64_t *text_after_close)
{
	uint64_t field_starts = delimiters << 1 | (state->in_field ^ 1);
	uint64_t inside, closes, after_close;

	for (;;) {
		uint64_t literal_quotes;

		inside = prefix_xor(quotes) ^ state->in_quotes;
		closes = quotes & ~inside;
		after_close = closes << 1 | state->after_close;
		literal_quotes = quotes & inside & ~(field_starts | after_close);
		if (!UNLIKELY(literal_quotes))
			break;
		quotes ^= literal_quotes & -literal_quotes;
	}
	*text_after_close = after_close & ~(delimiters | quotes);
	state->in_field = ~delimiters >> 63;
	state->after_close = closes >> 63;
	state->in_quotes = -(inside >> 63);
	return inside;
}

/* Returns the mask of marks in the next block. At least `remaining` bytes of input start there. */
static KERNEL ALWAYS_INLINE uint64_t find_csv_marks(struct scan *state, char separator,
						    size_t remaining, bool finds_records)
{
	const char *block = state->data + state->offset;
	uint64_t valid = make_low_mask(remaining), text_after_close;
	uint64_t separators = match_byte(block, separator),
		 carriage_returns = match_byte(block, '\r') & valid;
	uint64_t ends = match_byte(block, '\n') | carriage_returns;
	uint64_t delimiters = separators | ends, outside;

	if (UNLIKELY(state->skips_spaces)) {
		uint64_t spaces = match_byte(block, ' ');

		/* The carry of the addition clears each run of spaces that starts a field. */
		delimiters |=
			spaces & ~(spaces + (spaces & (delimiters << 1 | (state->in_field ^ 1))));
	}
	outside =
		~find_quoted(state, match_byte(block, '"') & valid, delimiters, &text_after_close);
	if (!finds_records)
		return separators & outside & valid;
	return ((ends & ~find_crlf_starts(block, remaining, carriage_returns) & outside) |
		text_after_close) &
	       valid;
}

static KERNEL ALWAYS_INLINE size_t find_csv(struct scan *scan, char separator, uint32_t *marks,
					    size_t max_marks, bool finds_records)
{
	struct scan state = *scan;
	uint32_t *next = marks;

	for (; state.offset + 64 < state.end && next < marks + max_marks; state.offset += 64)
		next = write_marks(next, state.offset,
				   find_csv_marks(&state, separator, 65, finds_records),
				   finds_records ? 2 : 8);
	if (state.offset < state.end && next < marks + max_marks) {
		next = write_marks(
			next, state.offset,
			find_csv_marks(&state, separator, state.end - state.offset, finds_records),
			8);
		state.offset += 64;
	}
	*scan = state;
	return (size_t)(next - marks);
}

static KERNEL size_t scan_csv_fields(struct scan *scan, char separator, uint32_t *marks,
				     size_t max_marks)
{
	return find_csv(scan, separator, marks, max_marks, false);
}

static KERNEL size_t scan_csv_records(struct scan *scan, char separator, uint32_t *marks,
				      size_t max_marks)
{
	return find_csv(scan, separator, marks, max_marks, true);
}

static KERNEL size_t count_bytes(const char *data, size_t size, char byte)
{
	size_t count = 0;

	for (size_t offset = 0; offset < size; offset += 64)
		count += (size_t)__builtin_popcountll(match_byte(data + offset, byte) &
						      make_low_mask(size - offset));
	return count;
}

/* Filters candidate positions by the first, middle and last byte of `needle`. */
static KERNEL const char *find_text(struct slice text, struct slice needle)
{
	size_t last = needle.size - 1, position_count = text.size - MIN(text.size, last);

	for (size_t offset = 0; offset < position_count; offset += 64) {
		const char *block = text.data + offset;
		uint64_t candidates = match_byte(block, needle.data[0]) &
				      match_byte(block + last / 2, needle.data[last / 2]) &
				      match_byte(block + last, needle.data[last]) &
				      make_low_mask(position_count - offset);

		for (; candidates; candidates &= candidates - 1)
			if (bytes_equal(block + __builtin_ctzll(candidates), needle.data,
					needle.size))
				return block + __builtin_ctzll(candidates);
	}
	return nullptr;
}

static KERNEL bool is_padded_ascii(const char *data, size_t size)
{
	uint64_t lanes[8] = {}, bits = 0;

	for (size_t offset = 0; offset < size; offset += 128) {
#pragma GCC unroll 8
		for (size_t i = 0; i < 8; i++)
			lanes[i] |= load_le64(data + offset + 8 * i) |
				    load_le64(data + offset + 64 + 8 * i);
	}
#pragma GCC unroll 8
	for (size_t i = 0; i < 8; i++)
		bits |= lanes[i];
	return !(bits & 0x8080808080808080);
}

/*
 * Returns the mask of bytes that a backslash escapes. Bit 0 of `*carry` is set if the previous
 * block escapes the first byte of this one, and is updated for the next block.
 */
static KERNEL ALWAYS_INLINE uint64_t find_escaped_bytes(uint64_t backslashes, uint64_t *carry)
{
	const uint64_t even_bits = 0x5555555555555555;
	uint64_t runs = backslashes & ~*carry, run_starts = runs & ~(runs << 1);
	/* Adding its first bit clears a run, here each run that starts at an even offset. */
	uint64_t odd_runs = runs & (runs + (run_starts & even_bits));
	/* Every second backslash from the start of a run begins an escape sequence. */
	uint64_t escape_starts = runs & (odd_runs ^ even_bits);
	uint64_t escaped = escape_starts << 1 | *carry;

	*carry = escape_starts >> 63;
	return escaped;
}

static KERNEL void fill_json_bitmaps(const char *data, size_t size, uint64_t *specials,
				     uint64_t *skip_stops)
{
	uint64_t escape_carry = 0;

	for (size_t offset = 0; offset < size; offset += 64) {
		const char *block = data + offset;
		uint64_t valid = make_low_mask(size - offset);
		uint64_t quotes = match_byte(block, '"'), backslashes = match_byte(block, '\\');
		uint64_t escaped = find_escaped_bytes(backslashes, &escape_carry);
		uint64_t common =
			quotes | backslashes | match_byte(block, 'n') | match_byte(block, 't');

		*specials++ = (quotes | backslashes) & valid;
		*skip_stops++ = ((quotes & ~escaped) | (escaped & ~common)) & valid;
	}
}

struct json_nesting {
	uint64_t stack;	   /* A sentinel bit, then one bit for each open bracket: 1 for a brace. */
	size_t line_start; /* Offset of the current line. */
	size_t line_end;   /* Offset at which the last outermost closing bracket requires an LF. */
};

/* Applies the bracket or LF at `offset`. Returns false if the current line is not balanced. */
static KERNEL ALWAYS_INLINE bool update_json_nesting(struct json_nesting *nesting, const char *data,
						     size_t offset)
{
	char byte = data[offset];
	uint64_t is_brace = byte >= '{', stack = nesting->stack;

	if (byte == '\n') {
		if (offset != nesting->line_end)
			return false;
		nesting->line_start = offset + 1;
		return true;
	}
	if ((byte | 0x20) == '{') {
		nesting->stack = stack << 1 | is_brace;
		return stack == 1 ? offset == nesting->line_start : !(stack >> SCAN_JSON_DEPTH_MAX);
	}
	nesting->stack = stack >> 1;
	if (nesting->stack == 1)
		nesting->line_end = offset + 1 + (data[offset + 1] == '\r');
	return stack > 1 && (stack & 1) == is_brace;
}

static KERNEL size_t skip_balanced_json(struct slice text)
{
	struct json_nesting nesting = { .stack = 1, .line_end = SIZE_MAX };
	uint64_t in_string = 0, escape_carry = 0;

	for (size_t offset = 0; offset < text.size; offset += 64) {
		const char *block = text.data + offset;
		uint64_t escaped = find_escaped_bytes(match_byte(block, '\\'), &escape_carry);
		uint64_t quotes = match_byte(block, '"') & ~escaped,
			 tokens = match_byte(block, '\n');
		uint64_t strings;

		if (in_string && !(quotes | tokens))
			continue;
		strings = prefix_xor(quotes) ^ in_string;
		in_string = -(strings >> 63);
		tokens |= ~strings & (match_byte(block, '{') | match_byte(block, '}') |
				      match_byte(block, '[') | match_byte(block, ']'));
		for (tokens &= make_low_mask(text.size - offset); tokens; tokens &= tokens - 1)
			if (UNLIKELY(!update_json_nesting(
				    &nesting, text.data, offset + (size_t)__builtin_ctzll(tokens))))
				return nesting.line_start;
	}
	return nesting.line_start;
}

const struct scanner SCANNER = {
	.name = SCANNER_NAME,
	.find_bytes = scan_bytes,
	.find_words = scan_words,
	.find_csv_fields = scan_csv_fields,
	.find_csv_records = scan_csv_records,
	.count_bytes = count_bytes,
	.is_padded_ascii = is_padded_ascii,
	.find_text = find_text,
	.fill_json_bitmaps = fill_json_bitmaps,
	.skip_balanced_json = skip_balanced_json,
};
