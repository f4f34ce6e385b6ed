/* The implementation of split -k, which writes a name=value directory for each key. */
#ifndef SHERD_OPERATOR_HIVE_PARTITION_WRITER_H
#define SHERD_OPERATOR_HIVE_PARTITION_WRITER_H

#include "connector/partition_bounds.h"
#include "plan/physical_plan.h"

/* A copy of `packer` divides each key's records into part files. */
int hive_partition_writer_bind(struct logical_node *node, struct partition_packer packer,
			       struct sherd_error *err);
int hive_partition_writer_derive_properties(struct logical_node *node, struct sherd_error *err);
int hive_partition_writer_lower(struct logical_node *node, struct physical_plan *plan,
				struct sherd_error *err);

#endif
