/* Writes and reads the plan file. Each entry is a 64-bit size followed by an envelope. */
#include "driver/slurm/plan_file.h"

#include <fcntl.h>
#include <inttypes.h>

#include "format/checkpoint.h"

#define fail_damaged_plan(err) fail(err, "the job's plan is damaged")

/* Entries contain in-memory structs, so the reader must have the same format version. */
struct plan_header {
	char version[24];
	uint64_t writer_id;
};

static int append_entry(struct buffer *entries, struct slice bytes, struct sherd_error *err)
{
	char size[8];

	store_le64(size, ENVELOPE_BYTES + bytes.size);
	TRY(buffer_append(entries, size, sizeof size, err));
	return envelope_encode(entries, KIND_PLAN, &null_store_id,
			       bytes.size ? bytes : slice_from_string(""), err);
}

static int read_entry(struct plan_file *self, struct slice *bytes, struct sherd_error *err)
{
	struct slice remaining = slice_skip(buffer_slice(&self->entries), self->entry_offset);

	if (remaining.size < 8 || load_le64(remaining.data) > remaining.size - 8)
		return fail_damaged_plan(err);
	remaining = (struct slice){ remaining.data + 8, load_le64(remaining.data) };
	self->entry_offset += 8 + remaining.size;
	return envelope_decode(remaining, KIND_PLAN, nullptr, bytes, "the job's plan", err);
}

int plan_file_transfer_entry(struct plan_file *self, bool is_reading, struct buffer *bytes,
			     struct sherd_error *err)
{
	struct slice entry;

	if (!is_reading)
		return append_entry(&self->entries, buffer_slice(bytes), err);
	TRY(read_entry(self, &entry, err));
	bytes->size = 0;
	return buffer_append(bytes, entry.data, entry.size, err);
}

/*
 * Closes the file after each append: close-to-open consistency makes the data visible to other
 * hosts.
 */
static int append_to_file(struct plan_file *self, const char *path, struct slice bytes,
			  struct sherd_error *err)
{
	struct file file;
	int rc;

	TRY(fs_open_with_mode(&file, path, O_WRONLY | O_CREAT, CHECKPOINT_FILE_MODE, err));
	rc = fs_write(&file, bytes.data, bytes.size, self->published_bytes, err);
	if (rc == 0)
		rc = fs_close_written(&file, err);
	fs_close(&file);
	self->published_bytes += bytes.size;
	return rc;
}

static int publish_header(struct plan_file *self, const struct job_spec *spec, const char *path,
			  struct sherd_error *err)
{
	struct plan_header header = { .version = STAGE_FORMAT_VERSION,
				      .writer_id = self->writer_id };
	struct buffer encoded_spec = {}, prefix = {};
	int rc = append_entry(&prefix, (struct slice){ (const char *)&header, sizeof header }, err);

	if (rc == 0)
		rc = job_spec_encode(&encoded_spec, spec, err);
	if (rc == 0)
		rc = append_entry(&prefix, buffer_slice(&encoded_spec), err);
	if (rc == 0)
		rc = append_to_file(self, path, buffer_slice(&prefix), err);
	buffer_release(&encoded_spec);
	buffer_release(&prefix);
	return rc;
}

int plan_file_publish(struct plan_file *self, const struct job_spec *spec, const char *path,
		      struct sherd_error *err)
{
	if (!self->published_bytes)
		TRY(publish_header(self, spec, path, err));
	TRY(append_to_file(self, path, slice_skip(buffer_slice(&self->entries), self->entry_offset),
			   err));
	self->entry_offset = self->entries.size;
	return 0;
}

static int read_more_entries(struct buffer *entries, const char *path, size_t byte_count,
			     struct sherd_error *err)
{
	struct file file;
	int rc;

	TRY(buffer_reserve(entries, byte_count, err));
	TRY(fs_open(&file, path, O_RDONLY, err));
	rc = fs_read_exactly(&file, buffer_end(entries), byte_count, entries->size, err);
	entries->size += rc == 0 ? byte_count : 0;
	fs_close(&file);
	return rc;
}

int plan_file_read(struct plan_file *self, const char *path, uint64_t size, struct arena *arena,
		   struct job_spec *spec, struct sherd_error *err)
{
	struct plan_header header = { .version = STAGE_FORMAT_VERSION };
	struct slice entry;

	if (size > self->entries.size)
		TRY(read_more_entries(&self->entries, path, size - self->entries.size, err));
	self->entry_offset = 0;
	TRY(read_entry(self, &entry, err));
	if (entry.size != sizeof header ||
	    memcmp(entry.data, header.version, sizeof header.version) != 0)
		return fail(err,
			    "the nodes have a different version of sherd (--worker PROGRAM names "
			    "the one to run)");
	memcpy(&header, entry.data, sizeof header);
	self->writer_id = header.writer_id;
	TRY(read_entry(self, &entry, err));
	return job_spec_decode(entry, arena, spec, path, err);
}

int cluster_file_path(char path[PATH_MAX], const struct store *store, uint64_t writer_id,
		      uint64_t attempt, const char *kind, struct sherd_error *err)
{
	return fs_format_path(path, err,
			      "%s/" CHECKPOINT_DIRECTORY "/%016" PRIx64 ".%" PRIu64 ".%s",
			      store->path, writer_id, attempt, kind);
}

int check_shared(const char *description, const char *path, struct sherd_error *err)
{
	struct file file;

	if (fs_close_preserving_errno(&file, fs_open(&file, path, O_RDONLY, err)) == 0)
		return 0;
	return fail_errno(
		err,
		"the %s must be on a file system that the nodes share, but a node cannot read %s",
		description, path);
}
