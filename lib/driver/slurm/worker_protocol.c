/* Formats and parses task requests. */
#include "driver/slurm/worker_protocol.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

constexpr int REQUEST_FIELD_COUNT = 11;

void task_request_format(char line[LINE_BYTES], const struct task_request *request)
{
	const struct input_split *split = &request->split;
	const uint64_t fields[REQUEST_FIELD_COUNT] = { request->attempt,
						       request->serial,
						       request->stage_id,
						       request->plan_bytes,
						       request->is_split,
						       split->first,
						       split->end,
						       split->from,
						       split->to,
						       split->start_boundary.offset,
						       split->start_boundary.line };

	for (size_t i = 0; i < REQUEST_FIELD_COUNT; i++)
		line += sprintf(line, "%" PRIu64 "%c", fields[i],
				i + 1 < REQUEST_FIELD_COUNT ? ' ' : '\n');
}

bool task_request_parse(struct task_request *request, const char *line)
{
	uint64_t fields[REQUEST_FIELD_COUNT];

	for (size_t i = 0; i < REQUEST_FIELD_COUNT; i++) {
		char *end;

		fields[i] = strtoull(line, &end, 10);
		if (end == line)
			return false;
		line = end;
	}
	*request = (struct task_request){ .attempt = fields[0],
					  .serial = fields[1],
					  .stage_id = fields[2],
					  .plan_bytes = fields[3],
					  .is_split = fields[4],
					  .split = { .first = (uint32_t)fields[5],
						     .end = (uint32_t)fields[6],
						     .from = fields[7],
						     .to = fields[8],
						     .start_boundary = { .offset = fields[9],
									 .line = fields[10] } } };
	return *line == '\n';
}
