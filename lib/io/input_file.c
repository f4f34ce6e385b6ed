/* Expands input operands into files, and probes each file's compression and content. */
#include "io/input_file.h"

#include <unistd.h>

#include "io/content.h"
#include "io/decompress.h"
#include "io/input_names.h"
#include "io/output_committer.h"
#include "io/snapshot.h"

/*
 * Memory that an input uses outside the arena: its entries in the job's lists of inputs and names.
 */
constexpr size_t INPUT_ENTRY_BYTES = sizeof(struct input_file) + sizeof(const char *);

struct directory_walk {
	struct buffer *inputs;
	struct input_options options;
	struct exec_context *context;
	struct sherd_error *err;

	const char *directory;
	const struct stat *status;
	const struct directory_walk *parent;
};

int input_open_file(const struct input_file *input, struct file *file, struct sherd_error *err)
{
	int rc;

	/* Opening a FIFO must not block: its reader waits, and can be interrupted. */
	TRY(input->is_open ? fs_duplicate(file, input->fd, input->name, err)
			   : fs_open(file, input->name, O_RDONLY | O_NONBLOCK, err));
	rc = input->access == ACCESS_STREAM ? 0 : input_check_unchanged(input, file, err);
	return rc < 0 ? fs_close_preserving_errno(file, rc) : 0;
}

/* Checks the start of an input as it is before any conversion of its encoding. */
static int check_raw_sample(const struct input_file *input, struct slice sample,
			    bool is_decompressed, struct sherd_error *err)
{
	enum codec inner = codec_from_magic(sample);

	if (inner)
		return fail(err, "%s: nested compression: the decompressed data is in %s format",
			    input->name, codec_names[inner]);
	TRY(content_check_signature(input->name, sample, err));
	return is_decompressed ? 0 : content_check_extension(input->name, sample, err);
}

static int probe_file(struct input_file *input, const struct file *file, bool is_converted,
		      struct sherd_error *err)
{
	char bytes[CONTENT_SAMPLE_BYTES + 1 + BUFFER_PADDING];
	struct slice sample = { bytes, 0 };
	enum codec codec;

	TRY(fs_read(file, bytes, CONTENT_SAMPLE_BYTES + 1, 0, &sample.size, err));
	/* Files in /proc and /sys report a size of 0 or one page, regardless of their content. */
	if (sample.size != MIN(input->size, CONTENT_SAMPLE_BYTES + 1))
		return 0;
	TRY(snapshot_set_checksum(input, file, sample, err));
	sample.size = MIN(sample.size, CONTENT_SAMPLE_BYTES);
	codec = codec_from_magic(sample);
	input->access =
		codec || (is_converted && sample.size) ? ACCESS_DECODED_STREAM : ACCESS_RANDOM;
	if (codec == CODEC_ZSTD || codec == CODEC_LZ4)
		input->decoder_kib = (uint32_t)(estimate_decoder_memory(sample) / KIB + 1);
	if (input->access == ACCESS_DECODED_STREAM)
		return 0;
	TRY(check_raw_sample(input, sample, false, err));
	return input->allows_binary ? 0 : content_check_text(input->name, sample, err);
}

static int add_file(const struct directory_walk *walk, struct input_file input,
		    const struct stat *status)
{
	struct file file;

	input.access = ACCESS_STREAM;
	input.allows_binary = walk->options.allows_binary;
	if (S_ISREG(status->st_mode) && (!input.is_open || lseek(STDIN_FILENO, 0, SEEK_CUR) == 0)) {
		snapshot_set_metadata(&input, status);
		TRY(input_open_file(&input, &file, walk->err));
		TRY(fs_close_preserving_errno(
			&file, probe_file(&input, &file, walk->options.is_converted, walk->err)));
	}
	return buffer_append(walk->inputs, &input, sizeof input, walk->err);
}

static int add_named_file(const struct directory_walk *walk, const char *path,
			  const struct stat *status)
{
	struct arena *arena = &walk->context->arena;
	const char *name;

	/* Reading a FIFO or a device could block forever, and skipping it could lose records. */
	if (walk->directory && !S_ISREG(status->st_mode))
		return fail(
			walk->err,
			"%s is a FIFO, socket or device inside an input directory (remove it, or "
			"list the inputs as operands)",
			path);
	arena->bytes += INPUT_ENTRY_BYTES;
	if (arena->limit && arena->bytes > arena->limit) {
		arena->bytes += strlen(path) + alignof(max_align_t);
		return 0;
	}
	name = arena_copy_string(arena, slice_from_string(path));
	return name ? add_file(walk, (struct input_file){ .name = name }, status)
		    : fail_no_memory(walk->err);
}

static int add_path(const struct directory_walk *walk, const char *path);

/* In a `name=value` directory, what looks like a temporary suffix is part of the value. */
static bool is_partition_directory(const char *path, const char *name)
{
	struct sherd_error unused;
	struct stat status;

	return strchr(name, '=') && fs_exists(path, &status, &unused) > 0 &&
	       S_ISDIR(status.st_mode);
}

static int visit_directory_entry(void *state, const char *name)
{
	const struct directory_walk *walk = state;
	size_t length = strlen(walk->directory);
	enum name_class class = classify_entry_name(name);
	char path[PATH_MAX];

	if (class == NAME_HIDDEN)
		return 0;
	TRY(fs_format_path(path, walk->err, "%s%s%s", walk->directory,
			   walk->directory[length - 1] == '/' ? "" : "/", name));
	if (class == NAME_DATA || is_partition_directory(path, name))
		return add_path(walk, path);
	if (class == NAME_AMBIGUOUS)
		return fail(
			walk->err,
			"%s may be an incomplete or temporary file (rename or remove it, or list "
			"the inputs as operands)",
			path);
	exec_context_notify(walk->context, "skipped the incomplete or temporary file %s", path);
	return 0;
}

static int add_path(const struct directory_walk *walk, const char *path)
{
	struct directory_walk inner = *walk;
	struct stat status;

	TRY(fs_stat_path(path, &status, walk->err));
	if (!S_ISDIR(status.st_mode))
		return add_named_file(walk, path, &status);
	for (const struct directory_walk *ancestor = walk; ancestor->directory;
	     ancestor = ancestor->parent)
		if (ancestor->status->st_dev == status.st_dev &&
		    ancestor->status->st_ino == status.st_ino)
			return fail(walk->err, "%s is a link to a directory that contains it",
				    path);
	TRY(output_directory_check_complete(path, walk->context, walk->err));
	inner.directory = path;
	inner.status = &status;
	inner.parent = walk;
	return fs_list_directory(path, visit_directory_entry, &inner, walk->err);
}

int inputs_add(struct buffer *inputs, const char *path, struct input_options options,
	       struct exec_context *context, struct sherd_error *err)
{
	struct directory_walk walk = {
		.inputs = inputs, .options = options, .context = context, .err = err
	};
	struct stat status;

	if (strcmp(path, "-") != 0)
		return add_path(&walk, path);
	TRY(fs_stat(&(struct file){ .fd = STDIN_FILENO, .is_open = true, .name = STANDARD_INPUT },
		    &status, err));
	return add_file(
		&walk,
		(struct input_file){ .name = STANDARD_INPUT, .is_open = true, .fd = STDIN_FILENO },
		&status);
}

/* Waits for a full sample, or only for the first line if that has no sign of binary data. */
static int peek_sample(struct stream *stream, struct worker *worker, struct slice *sample)
{
	TRY(stream_peek(stream, CONTENT_SAMPLE_BYTES, true, worker));
	*sample = buffer_slice(&stream->lookahead);
	if (!codec_from_magic(*sample) && content_has_control_bytes(*sample))
		TRY(stream_peek(stream, CONTENT_SAMPLE_BYTES, false, worker));
	*sample = buffer_slice(&stream->lookahead);
	return 0;
}

int input_open_stream(const struct input_file *input, const char *encoding,
		      const struct decoder_memory *memory, struct worker *worker,
		      struct stream **stream)
{
	struct sherd_error *err = &worker->error;
	struct slice sample;
	struct file file;
	enum codec codec;

	TRY(input_open_file(input, &file, err));
	TRY(input->access == ACCESS_DECODED_STREAM ? snapshot_open_stream(stream, input, &file, err)
						   : file_stream_new(stream, &file, err));
	TRY(stream_peek(*stream, CODEC_MAGIC_BYTES, true, worker));
	codec = codec_from_magic(buffer_slice(&(*stream)->lookahead));
	if (codec)
		TRY(decompress_stream(stream, codec, *memory, err));
	TRY(peek_sample(*stream, worker, &sample));
	TRY(check_raw_sample(input, sample, codec, err));
	if (encoding) {
		TRY(recode_stream(stream, encoding, err));
		TRY(peek_sample(*stream, worker, &sample));
	}
	return input->allows_binary ? 0 : content_check_text(input->name, sample, err);
}
