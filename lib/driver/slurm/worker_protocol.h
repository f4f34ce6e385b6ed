/*
 * The line protocol between the coordinator and a worker, over srun's standard input and output. A
 * request is a line of decimal numbers. A reply is a type letter, a number and optional text.
 */
#ifndef SHERD_DRIVER_SLURM_WORKER_PROTOCOL_H
#define SHERD_DRIVER_SLURM_WORKER_PROTOCOL_H

#include "format/checkpoint.h"

#define PLAN_VARIABLE "SHERD_PLAN"
#define MEMORY_VARIABLE "SHERD_GRANTED_MIB"
constexpr int LINE_BYTES = SHERD_MESSAGE_MAX + 64;

/* A worker numbers its data files from serial * FILES_PER_WORKER. */
constexpr unsigned FILES_PER_WORKER = 1U << 19;

struct task_request {
	uint64_t attempt;  /* Identifies this attempt; unique within the job. */
	uint64_t serial;   /* Identifies the worker process; unique within the job. */
	uint64_t stage_id; /* Index of the stage in the job, from 0. */
	uint64_t plan_bytes;
	bool is_split; /* If false, the task reads the stage's whole input. */
	struct input_split split;
};

enum reply_type {
	REPLY_READY = 'r', /* The number is the worker's thread count. */
	REPLY_HEARTBEAT =
		'a', /* Heartbeat. The number is the bytes that the task has processed so far. */
	REPLY_NOTICE = 'n',
	REPLY_DONE = 'd',   /* The number is the total bytes that the task processed. */
	REPLY_FAILED = 'f', /* The number is the negated status. */
};

void task_request_format(char line[LINE_BYTES], const struct task_request *request);
bool task_request_parse(struct task_request *request, const char *line);

#endif
