/* Writes the records that workers rejected to the --bad-records file, in input order. */
#include <stdlib.h>

#include "connector/sink.h"
#include "io/atomic_file.h"

struct reject_writer {
	struct atomic_file *output_file;
	struct ordered_section ordered_section;
	uint64_t record_count, size;
};

static struct rejected_record_header load_header(const char *data)
{
	struct rejected_record_header header;

	memcpy(&header, data, sizeof header);
	return header;
}

static int compare_by_position(const void *a, const void *b)
{
	const char *x = *(const char *const *)a, *y = *(const char *const *)b;
	uint64_t first = load_header(x).position, second = load_header(y).position;

	return first != second ? (first > second) - (first < second) : (x > y) - (x < y);
}

static int write_morsel_rejects(void *state, struct worker *worker)
{
	struct reject_writer *self = state;
	struct buffer *headers, *bytes;
	size_t count;

	TRY(scratch_alloc_buffer(worker, 0, &headers));
	TRY(scratch_alloc_buffer(worker, worker->rejected_records.size, &bytes));
	for (size_t offset = 0; offset < worker->rejected_records.size;) {
		const char *header = worker->rejected_records.data + offset;

		TRY(scratch_append(worker, headers, &header, sizeof header));
		offset += sizeof(struct rejected_record_header) + load_header(header).size;
	}
	count = BUFFER_COUNT(headers, char *);
	qsort(headers->data, count, sizeof(char *), compare_by_position);
	for (size_t i = 0; i < count; i++) {
		const char *header = BUFFER_ITEMS(headers, const char *)[i];

		TRY(scratch_append(worker, bytes, header + sizeof(struct rejected_record_header),
				   load_header(header).size));
	}
	TRY(ordered_section_enter(&self->ordered_section, worker));
	TRY(atomic_file_write(self->output_file, buffer_slice(bytes), self->size, &worker->error));
	self->record_count += count;
	self->size += bytes->size;
	ordered_section_leave(&self->ordered_section, worker);
	return 0;
}

int reject_writer_open(struct reject_writer **out, const char *path, struct exec_context *context,
		       struct sherd_error *err)
{
	struct reject_writer *self = arena_alloc(&context->arena, 1, sizeof *self);

	if (!self)
		return fail_no_memory(err);
	context->write_rejects = write_morsel_rejects;
	context->reject_state = self;
	*out = self;
	return atomic_file_open(&self->output_file, path, context, err);
}

static int append_file(struct reject_writer *self, const struct file *file, struct sherd_error *err)
{
	char buffer[64 * KIB];
	size_t bytes_read = sizeof buffer;

	for (uint64_t offset = 0; bytes_read == sizeof buffer;
	     offset += bytes_read, self->size += bytes_read) {
		TRY(fs_read(file, buffer, sizeof buffer, offset, &bytes_read, err));
		TRY(atomic_file_write(self->output_file, (struct slice){ buffer, bytes_read },
				      self->size, err));
	}
	return 0;
}

int reject_writer_adopt(struct reject_writer *writer, const char *path, uint64_t record_count,
			struct sherd_error *err)
{
	struct file file;
	int rc;

	TRY(fs_open(&file, path, O_RDONLY, err));
	rc = append_file(writer, &file, err);
	fs_close(&file);
	writer->record_count += record_count;
	return rc;
}

int reject_writer_commit(struct reject_writer *writer, uint64_t *record_count,
			 struct sherd_error *err)
{
	*record_count = writer->record_count;
	return atomic_file_commit(writer->output_file, err);
}
