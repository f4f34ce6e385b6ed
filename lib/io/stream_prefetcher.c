/* Prefetch threads fill a queue of buffers for each stream, which the consumer drains in order. */
#include "io/stream_prefetcher.h"

#include <stdlib.h>

#include "base/clock.h"

constexpr size_t PREFETCH_BUFFER_BYTES = 256 * KIB;
/* Queue limit of the current stream; small, so that its bytes are consumed from the CPU cache. */
constexpr int FRONT_QUEUE_BUFFERS = 4;
constexpr int QUEUES_PER_THREAD = 4;

struct prefetch_buffer {
	struct prefetch_buffer *next;
	struct buffer bytes;
	size_t read_offset;
};

/* The prefetched buffers of one stream. */
struct stream_queue {
	size_t number;
	struct prefetch_buffer *first, **end;
	size_t buffer_count;
	int status; /* 0 while the stream is being read, then STREAM_END or an error. */
	struct sherd_error error;
};

struct prefetch_thread {
	struct stream_prefetcher *prefetcher;
	struct worker_group *workers;
	pthread_t id;
};

struct stream_prefetcher {
	struct prefetcher_config config;
	/* A separate context, so that the prefetch threads can be cancelled without the job. */
	struct exec_context context;
	struct prefetch_thread *threads;
	unsigned started_count;

	pthread_mutex_t lock; /* Protects the members below. */
	pthread_cond_t changed;
	struct stream_queue *queues; /* A ring, indexed by stream number modulo queue_count. */
	size_t queue_count, front, next;
	struct prefetch_buffer *free_list;
	size_t used_buffer_count;
};

static struct stream_queue *get_queue(const struct stream_prefetcher *prefetcher, size_t number)
{
	return &prefetcher->queues[number % prefetcher->queue_count];
}

static void broadcast_and_unlock(struct stream_prefetcher *prefetcher)
{
	pthread_cond_broadcast(&prefetcher->changed);
	pthread_mutex_unlock(&prefetcher->lock);
}

static void recycle_buffer(struct stream_prefetcher *prefetcher, struct prefetch_buffer *buffer)
{
	buffer->next = prefetcher->free_list;
	prefetcher->free_list = buffer;
	prefetcher->used_buffer_count--;
}

/* Do not prefetch later streams while the current stream has more than one queued buffer. */
static bool can_prefetch(const struct stream_prefetcher *prefetcher,
			 const struct stream_queue *queue)
{
	if (queue->buffer_count < FRONT_QUEUE_BUFFERS && queue->number <= prefetcher->front)
		return true;
	if (queue->number <= prefetcher->front ||
	    get_queue(prefetcher, prefetcher->front)->buffer_count > 1)
		return false;
	return (prefetcher->used_buffer_count + FRONT_QUEUE_BUFFERS) * PREFETCH_BUFFER_BYTES <
	       prefetcher->config.memory_limit;
}

static int acquire_buffer(struct stream_prefetcher *prefetcher, const struct stream_queue *queue,
			  struct prefetch_buffer **out, struct sherd_error *err)
{
	struct prefetch_buffer *buffer;

	pthread_mutex_lock(&prefetcher->lock);
	while (!can_prefetch(prefetcher, queue) && !prefetcher->context.cancelled)
		pthread_cond_wait(&prefetcher->changed, &prefetcher->lock);
	buffer = prefetcher->free_list ? prefetcher->free_list : calloc(1, sizeof *buffer);
	if (buffer) {
		prefetcher->free_list = buffer->next;
		prefetcher->used_buffer_count++;
	}
	pthread_mutex_unlock(&prefetcher->lock);
	*out = buffer;
	if (!buffer)
		return fail_no_memory(err);
	*buffer = (struct prefetch_buffer){ .bytes = buffer->bytes };
	buffer->bytes.size = 0;
	return buffer_grow_to(&buffer->bytes, PREFETCH_BUFFER_BYTES, err);
}

int stream_prefetcher_wait_until_current(struct worker *worker, struct sherd_error *err)
{
	struct stream_prefetcher *prefetcher =
		CONTAINER_OF(worker->context, struct stream_prefetcher, context);
	const struct stream_queue *queue = worker->morsel;

	pthread_mutex_lock(&prefetcher->lock);
	while (queue->number > prefetcher->front && !prefetcher->context.cancelled)
		pthread_cond_wait(&prefetcher->changed, &prefetcher->lock);
	pthread_mutex_unlock(&prefetcher->lock);
	return prefetcher->context.cancelled ? fail_cancelled(err) : 0;
}

static int fill_buffer(struct prefetch_buffer *buffer, struct stream *stream, struct worker *worker)
{
	struct buffer *bytes = &buffer->bytes;

	for (size_t read_size = 1;
	     bytes->size < PREFETCH_BUFFER_BYTES && (read_size || !stream->has_ended);
	     bytes->size += read_size) {
		TRY(worker_check_aborted(worker));
		TRY(stream_read(stream, buffer_end(bytes), PREFETCH_BUFFER_BYTES - bytes->size,
				&read_size, &worker->error));
	}
	return bytes->size < PREFETCH_BUFFER_BYTES ? STREAM_END : 0;
}

/* A buffer is queued only when it is full or its stream has ended without an error. */
static void prefetch_stream(struct stream_prefetcher *prefetcher, struct stream_queue *queue,
			    struct worker *worker)
{
	struct stream *stream = nullptr;
	int rc;

	worker->morsel = queue;
	rc = prefetcher->config.open(prefetcher->config.state, queue->number, worker, &stream);
	while (rc == 0 && stream) {
		struct prefetch_buffer *buffer;

		rc = acquire_buffer(prefetcher, queue, &buffer, &worker->error);
		if (rc == 0)
			rc = fill_buffer(buffer, stream, worker);
		pthread_mutex_lock(&prefetcher->lock);
		if (rc >= 0 && buffer->bytes.size) {
			*queue->end = buffer;
			queue->end = &buffer->next;
			queue->buffer_count++;
		} else if (buffer) {
			recycle_buffer(prefetcher, buffer);
		}
		broadcast_and_unlock(prefetcher);
	}
	stream_close(stream);
	pthread_mutex_lock(&prefetcher->lock);
	queue->status = rc < 0 ? rc : STREAM_END;
	queue->error = worker->error;
	/* The consumer will stop at this error, so later streams need not start. */
	if (rc < 0)
		prefetcher->config.stream_count = prefetcher->next;
	broadcast_and_unlock(prefetcher);
}

static void *run_prefetch_thread(void *argument)
{
	struct prefetch_thread *thread = argument;
	struct stream_prefetcher *prefetcher = thread->prefetcher;

	pthread_mutex_lock(&prefetcher->lock);
	while (prefetcher->next < prefetcher->config.stream_count &&
	       !prefetcher->context.cancelled) {
		struct stream_queue *queue = get_queue(prefetcher, prefetcher->next);

		if (prefetcher->next >= prefetcher->queue_count &&
		    (prefetcher->next >= prefetcher->front + prefetcher->queue_count ||
		     !queue->status)) {
			pthread_cond_wait(&prefetcher->changed, &prefetcher->lock);
			continue;
		}
		*queue =
			(struct stream_queue){ .number = prefetcher->next++, .end = &queue->first };
		pthread_mutex_unlock(&prefetcher->lock);
		prefetch_stream(prefetcher, queue, get_main_worker(thread->workers));
		pthread_mutex_lock(&prefetcher->lock);
	}
	pthread_mutex_unlock(&prefetcher->lock);
	return nullptr;
}

static void free_buffer_list(struct prefetch_buffer **list)
{
	while (*list) {
		struct prefetch_buffer *buffer = *list;

		*list = buffer->next;
		buffer_release(&buffer->bytes);
		free(buffer);
	}
}

void stream_prefetcher_stop(struct stream_prefetcher *prefetcher)
{
	pthread_mutex_lock(&prefetcher->lock);
	prefetcher->context.cancelled = true;
	broadcast_and_unlock(prefetcher);
	for (; prefetcher->started_count; prefetcher->started_count--) {
		pthread_join(prefetcher->threads[prefetcher->started_count - 1].id, nullptr);
		worker_group_free(prefetcher->threads[prefetcher->started_count - 1].workers);
	}
	for (size_t i = 0; i < prefetcher->queue_count; i++)
		free_buffer_list(&prefetcher->queues[i].first);
	free_buffer_list(&prefetcher->free_list);
}

static void release_prefetcher(void *object)
{
	struct stream_prefetcher *prefetcher = object;

	stream_prefetcher_stop(prefetcher);
	pthread_mutex_destroy(&prefetcher->lock);
	pthread_cond_destroy(&prefetcher->changed);
}

int stream_prefetcher_start(struct stream_prefetcher **out, const struct prefetcher_config *config,
			    struct exec_context *context, struct sherd_error *err)
{
	unsigned thread_count = (unsigned)MIN(config->thread_count, config->stream_count);
	struct stream_prefetcher *prefetcher =
		arena_alloc_object(&context->arena, sizeof *prefetcher, release_prefetcher);

	if (!prefetcher)
		return fail_no_memory(err);
	pthread_mutex_init(&prefetcher->lock, nullptr);
	pthread_cond_init(&prefetcher->changed, nullptr);
	prefetcher->config = *config;
	prefetcher->context.budget = context->budget;
	memory_account_set_limits(&prefetcher->context.memory_account, &context->budget);
	prefetcher->threads =
		arena_alloc(&context->arena, thread_count, sizeof *prefetcher->threads);
	prefetcher->queues = arena_alloc(&context->arena, thread_count,
					 QUEUES_PER_THREAD * sizeof *prefetcher->queues);
	if (!prefetcher->threads || !prefetcher->queues)
		return fail_no_memory(err);
	prefetcher->queue_count = (size_t)thread_count * QUEUES_PER_THREAD;
	for (; prefetcher->started_count < thread_count; prefetcher->started_count++) {
		struct prefetch_thread *thread = &prefetcher->threads[prefetcher->started_count];

		thread->prefetcher = prefetcher;
		TRY(worker_group_new(&thread->workers, &prefetcher->context, 1, err));
		errno = thread_start(&thread->id, run_prefetch_thread, thread);
		if (errno) {
			error_set_message(err, errno, "cannot start a thread");
			worker_group_free(thread->workers);
			return SHERD_FAILED;
		}
	}
	*out = prefetcher;
	return 0;
}

struct prefetched_stream {
	struct stream stream;
	struct stream_prefetcher *prefetcher;
	size_t number;
};

/*
 * Waits until the queue has a buffer or has ended; returns nullptr on timeout. Requires the lock.
 */
static struct stream_queue *wait_for_queue(struct stream_prefetcher *prefetcher, size_t number)
{
	struct stream_queue *queue = get_queue(prefetcher, number);
	struct timespec deadline = clock_get_deadline(CLOCK_MONOTONIC, STREAM_POLL_TIMEOUT_MS);

	if (prefetcher->front < number) {
		prefetcher->front = number;
		pthread_cond_broadcast(&prefetcher->changed);
	}
	while (prefetcher->next <= number || (!queue->first && !queue->status))
		if (pthread_cond_clockwait(&prefetcher->changed, &prefetcher->lock, CLOCK_MONOTONIC,
					   &deadline))
			return nullptr;
	return queue;
}

static int read_prefetched(struct stream *stream, char *to, size_t size, size_t *read_size,
			   struct sherd_error *err)
{
	struct prefetched_stream *self = (struct prefetched_stream *)stream;
	struct stream_prefetcher *prefetcher = self->prefetcher;
	struct prefetch_buffer *buffer;
	struct stream_queue *queue;
	int status;

	pthread_mutex_lock(&prefetcher->lock);
	queue = wait_for_queue(prefetcher, self->number);
	buffer = queue ? queue->first : nullptr;
	status = queue && !buffer ? queue->status : 0;
	if (status < 0)
		*err = queue->error;
	pthread_mutex_unlock(&prefetcher->lock);
	if (!buffer)
		return status;
	size = MIN(size, buffer->bytes.size - buffer->read_offset);
	memcpy(to, buffer->bytes.data + buffer->read_offset, size);
	buffer->read_offset += size;
	*read_size += size;
	if (buffer->read_offset < buffer->bytes.size)
		return 0;
	pthread_mutex_lock(&prefetcher->lock);
	queue->first = buffer->next;
	queue->end = --queue->buffer_count ? queue->end : &queue->first;
	recycle_buffer(prefetcher, buffer);
	broadcast_and_unlock(prefetcher);
	return 0;
}

static void release_prefetched(struct stream *)
{
}

int stream_prefetcher_open_stream(struct stream_prefetcher *prefetcher, size_t number,
				  const char *name, struct stream **out, struct sherd_error *err)
{
	static const struct stream_type type = { .read = read_prefetched,
						 .release = release_prefetched };
	struct prefetched_stream *self = stream_new(&type, sizeof *self, name);

	if (!self)
		return fail_no_memory(err);
	self->prefetcher = prefetcher;
	self->number = number;
	*out = &self->stream;
	return 0;
}
