/* Classifies a text sample as lines, jsonl, csv or tsv. */
#include "connector/text/format_detection.h"

#include "base/text.h"
#include "connector/text/separator_detection.h"
#include "data/cell_type.h"
#include "data/field.h"

constexpr size_t COLUMN_NAME_MAX = 100;

bool expects_names(const struct table_hints *hints)
{
	for (size_t i = 0; i < hints->names.field_count; i++) {
		struct slice field = hints->names.fields[i];

		if (field.size && field.data[0] != '#' && !is_digit(field.data[0]))
			return true;
	}
	return hints->header == HEADER_PRESENT;
}

static bool needs_more_evidence(const struct text_sample *sample)
{
	return sample->text.size < FORMAT_SAMPLE_BYTES && !sample->is_complete;
}

static struct slice get_line_content(const struct text_sample *sample, size_t *offset,
				     const struct dialect *dialect)
{
	struct slice line = text_sample_get_line(sample, *offset, dialect->record_end);

	*offset += line.size;
	while (line.size && (line.data[line.size - 1] == '\n' || line.data[line.size - 1] == '\r'))
		line.size--;
	return trim_blanks(line);
}

/* `{"` rules out text such as "{INFO} started". Whether the JSON is valid is checked later. */
static bool starts_json_object(struct slice line)
{
	struct slice rest = trim_blanks(slice_skip(line, line.size > 0));

	return rest.size && line.data[0] == '{' && (rest.data[0] == '"' || rest.data[0] == '}');
}

/* A log may mix JSON objects with plain text. */
static bool has_only_json_objects(const struct text_sample *sample, const struct dialect *dialect)
{
	for (size_t offset = sample->offset, previous = SIZE_MAX; offset != previous;) {
		struct slice line;

		previous = offset;
		line = get_line_content(sample, &offset, dialect);
		if (line.size && !starts_json_object(line) && line.data[0] != sample->comment)
			return false;
	}
	return true;
}

/* Tests only the first line, so that an ordinary log on a slow pipe is not delayed. */
static bool could_start_table(struct slice line, const struct dialect *dialect)
{
	const char given_separator[] = { (char)dialect->separator, '\0' };
	const char *separators =
		dialect->separator == SEPARATOR_BLANKS ? CSV_SEPARATORS : given_separator;
	size_t cell_count = 0;

	if (line.size && line.data[0] == '#')
		return true;
	for (; line.size; line = slice_skip(line, line.size > 0), cell_count++) {
		struct slice cell = trim_blanks(consume_until(&line, separators));

		if (cell.size > COLUMN_NAME_MAX ||
		    (!cell_count && classify_cell(cell) == CELL_DATE))
			return false;
		if (line.size == 1)
			cell_count++;
	}
	return cell_count > 1;
}

/* Sets `*is_ambiguous` instead of failing, because the text may be no table at all. */
static int try_table(struct table_layout *layout, bool *is_ambiguous,
		     const struct text_sample *sample, const struct dialect *dialect,
		     const struct table_hints *hints, struct worker *worker)
{
	struct table_hints trial_hints = *hints;
	struct dialect trial = *dialect;
	int rc;

	trial_hints.is_separator_known = dialect->separator != SEPARATOR_BLANKS;
	trial.separator = trial_hints.is_separator_known ? dialect->separator : ',';
	rc = detect_table(layout, sample, &trial, &trial_hints, worker);
	*is_ambiguous = rc == STATUS_AMBIGUOUS;
	return *is_ambiguous ? 0 : rc;
}

static int detect_table_format(struct detected_format *out, const struct text_sample *sample,
			       struct dialect dialect, const struct table_hints *hints,
			       struct worker *worker)
{
	struct table_layout layout;
	bool is_ambiguous, is_regular;
	int rc;

	dialect.format = FORMAT_CSV;
	rc = try_table(&layout, &is_ambiguous, sample, &dialect, hints, worker);
	if (rc == 0 && layout.separator == '\t') {
		dialect.separator = '\t';
		rc = detect_tsv_quoting(sample, &dialect, worker);
		TRY(rc);
		dialect.format = rc ? FORMAT_CSV : FORMAT_TSV;
		rc = try_table(&layout, &is_ambiguous, sample, &dialect, hints, worker);
	}
	if (rc)
		return rc;
	is_regular = layout.column_count > 1 && layout.is_rectangular;
	/* If the command needs a table, the error to report is the one that reading a table gives.
	 */
	if (layout.verdict == VERDICT_NAMED || hints->header == HEADER_PRESENT ||
	    (expects_names(hints) && (is_ambiguous || layout.column_count > 1)) ||
	    (is_regular && !is_ambiguous && is_header_verdict(layout.verdict)))
		out->format = dialect.format;
	else
		out->may_have_header =
			layout.column_count > 1 && (is_regular ? layout.verdict != VERDICT_DATA
							       : is_header_verdict(layout.verdict));
	return 0;
}

int detect_format(struct detected_format *out, const struct text_sample *sample,
		  const struct dialect *dialect, const struct table_hints *hints,
		  struct worker *worker)
{
	size_t offset = sample->offset, line_offset;
	struct slice line;

	*out = (struct detected_format){ .format = FORMAT_LINES };
	do {
		line_offset = offset;
		line = get_line_content(sample, &offset, dialect);
	} while (offset > line_offset && (!line.size || line.data[0] == sample->comment));
	/* If the line is longer than the sample, its sampled prefix is sufficient. */
	if (offset == line_offset)
		line = slice_skip(sample->text, offset);
	if (starts_json_object(line) && expects_names(hints)) {
		out->format = FORMAT_JSONL;
		return 0;
	}
	if (line.size && !starts_json_object(line) && !expects_names(hints) &&
	    (hints->header == HEADER_ABSENT || !could_start_table(line, dialect)))
		return 0;
	if (needs_more_evidence(sample))
		return SAMPLE_TOO_SHORT;
	if (starts_json_object(line))
		out->format = has_only_json_objects(sample, dialect) ? FORMAT_JSONL : FORMAT_LINES;
	else if (line.size && hints->header != HEADER_ABSENT)
		return detect_table_format(out, sample, *dialect, hints, worker);
	return 0;
}
