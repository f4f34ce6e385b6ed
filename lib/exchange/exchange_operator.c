/* The local transport: an exchange's writer and reader in the same pipeline. */
#include "exchange/exchange_operator.h"

#include "exchange/output_batcher.h"

struct exchange_config restrict_exchange_config(struct exchange_config config, uint32_t first,
						uint32_t end, uint32_t count)
{
	config.min_prefix = (uint64_t)(((uint128)first << 64) / count);
	config.max_prefix = (uint64_t)((((uint128)end << 64) - 1) / count);
	config.bytes = config.bytes / count * (end - first);
	return config;
}

int exchange_operator_open(struct exchange_operator *self, struct sherd_error *err)
{
	if (!self->type->bypass_streaming)
		exchange_start(self->exchange, &self->config);
	return self->type->open ? self->type->open(self, err) : 0;
}

int exchange_operator_start_task(struct physical_operator *op, const struct task *task,
				 struct worker_group *, struct sherd_error *)
{
	struct exchange_operator *self = (struct exchange_operator *)op;
	struct exchange_config config;

	if (!self->is_per_task)
		return 0;
	config = restrict_exchange_config(self->config, task->first_partition, task->end_partition,
					  operator_get_partition_count(op));
	exchange_start(self->exchange, &config);
	return 0;
}

int exchange_operator_flush(struct physical_operator *op, bool final, struct worker_group *workers,
			    struct sherd_error *err)
{
	struct exchange_operator *self = (struct exchange_operator *)op;

	if (!final && !self->is_per_task)
		return 0;
	if (self->type->flush_writer)
		TRY(self->type->flush_writer(op, final, workers, err));
	TRY(self->type->read(op, final, workers, err));
	if (!self->order_restore_exchange)
		return 0;
	return emit_by_prefix(self->order_restore_exchange, true, ORDINAL_PARTITIONS, op->next,
			      workers, err);
}
