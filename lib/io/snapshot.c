/*
 * Compares an open input file with the metadata and sampled checksum recorded when it was listed.
 */
#include "io/snapshot.h"

#include <time.h>

#include "base/hash.h"

/* The samples are the first and last EDGE_SAMPLE_BYTES, and evenly spaced ranges in between. */
constexpr size_t EDGE_SAMPLE_BYTES = 4 * KIB;
constexpr size_t INNER_SAMPLE_BYTES = 256;
constexpr uint64_t INNER_SAMPLE_COUNT_MAX = 7;
/* Each inner sample may cost a disk seek, so small files get fewer. */
constexpr uint64_t BYTES_PER_INNER_SAMPLE = MIB;
constexpr long APPEND_TIMEOUT_NS = 50'000'000;

static int64_t get_nanoseconds(struct timespec timestamp)
{
	return timestamp.tv_sec * 1'000'000'000 + timestamp.tv_nsec;
}

void snapshot_set_metadata(struct input_file *input, const struct stat *status)
{
	input->size = (uint64_t)status->st_size;
	input->inode = status->st_ino;
	input->mtime_ns = get_nanoseconds(status->st_mtim);
	input->ctime_ns = get_nanoseconds(status->st_ctim);
}

static int hash_range(const struct file *file, uint64_t offset, size_t size, uint64_t *hash,
		      struct sherd_error *err)
{
	char bytes[EDGE_SAMPLE_BYTES];

	TRY(fs_read_exactly(file, bytes, size, offset, err));
	*hash = checksum(bytes, size, *hash);
	return 0;
}

int snapshot_set_checksum(struct input_file *input, const struct file *file, struct slice head,
			  struct sherd_error *err)
{
	uint64_t inner_count = MIN(input->size / BYTES_PER_INNER_SAMPLE, INNER_SAMPLE_COUNT_MAX);
	size_t head_size = MIN(input->size, EDGE_SAMPLE_BYTES);
	size_t tail_size = MIN(input->size - head_size, EDGE_SAMPLE_BYTES);
	uint64_t hash = 0;

	if (head.data && head.size >= head_size)
		hash = checksum(head.data, head_size, 0);
	else
		TRY(hash_range(file, 0, head_size, &hash, err));
	for (uint64_t i = 1; i <= inner_count; i++)
		TRY(hash_range(file, input->size / (inner_count + 1) * i, INNER_SAMPLE_BYTES, &hash,
			       err));
	TRY(hash_range(file, input->size - tail_size, tail_size, &hash, err));
	input->sample_checksum = (uint32_t)hash;
	return 0;
}

static int fail_changed(const struct input_file *input, const char *cause, struct sherd_error *err)
{
	return fail(err, "%s changed while it was read: the file was %s", input->name, cause);
}

static int read_metadata(struct input_file *input, const struct file *file, struct sherd_error *err)
{
	struct stat status;

	TRY(fs_stat(file, &status, err));
	snapshot_set_metadata(input, &status);
	return 0;
}

/* Whether the path of `input` now refers to an inode other than the one that is open. */
static bool has_new_inode(const struct input_file *input, uint64_t open_inode)
{
	struct sherd_error unused;
	struct stat status;

	return !input->is_open && fs_exists(input->name, &status, &unused) > 0 &&
	       status.st_ino != open_inode;
}

int input_check_unchanged(const struct input_file *input, const struct file *file,
			  struct sherd_error *err)
{
	struct input_file current = *input;

	TRY(read_metadata(&current, file, err));
	/* The inode is not compared here, because FUSE mounts number inodes per host. */
	if (current.size == input->size && current.mtime_ns == input->mtime_ns &&
	    current.ctime_ns == input->ctime_ns)
		return 0;
	if (current.inode != input->inode || has_new_inode(input, current.inode))
		return fail_changed(input, "replaced", err);
	/* An append that is in progress has updated the mtime, but not yet the size. */
	if (current.size == input->size && current.mtime_ns != input->mtime_ns) {
		(void)nanosleep(&(struct timespec){ .tv_nsec = APPEND_TIMEOUT_NS }, nullptr);
		TRY(read_metadata(&current, file, err));
	}
	if (current.size < input->size)
		return fail_changed(input, "truncated", err);
	if (current.size == input->size && current.mtime_ns != input->mtime_ns)
		return fail_changed(input, "rewritten", err);
	current.size = input->size;
	TRY(snapshot_set_checksum(&current, file, (struct slice){}, err));
	return current.sample_checksum == input->sample_checksum
		       ? 0
		       : fail_changed(input, "rewritten", err);
}

struct snapshot_stream {
	struct stream stream;
	const struct input_file *input;
	struct file file;
	uint64_t offset;
};

static int read_snapshot(struct stream *stream, char *to, size_t size, size_t *read_size,
			 struct sherd_error *err)
{
	struct snapshot_stream *self = (struct snapshot_stream *)stream;

	if (self->offset == self->input->size)
		return STREAM_END;
	size = MIN(size, self->input->size - self->offset);
	TRY(fs_read_exactly(&self->file, to, size, self->offset, err));
	TRY(input_check_unchanged(self->input, &self->file, err));
	self->offset += size;
	*read_size += size;
	return 0;
}

static void release_snapshot(struct stream *stream)
{
	fs_close(&((struct snapshot_stream *)stream)->file);
}

int snapshot_open_stream(struct stream **out, const struct input_file *input, struct file *file,
			 struct sherd_error *err)
{
	static const struct stream_type type = { .read = read_snapshot,
						 .release = release_snapshot };
	struct snapshot_stream *self = stream_new(&type, sizeof *self, input->name);

	if (!self) {
		fs_close(file);
		return fail_no_memory(err);
	}
	self->input = input;
	self->file = *file;
	file->is_open = false;
	*out = &self->stream;
	return 0;
}
