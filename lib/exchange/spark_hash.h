/* Spark-compatible hash partitioning. */
#ifndef SHERD_EXCHANGE_SPARK_HASH_H
#define SHERD_EXCHANGE_SPARK_HASH_H

#include "data/key.h"

/* Returns the partition that Spark's HashPartitioner chooses for a single-field key. */
uint32_t spark_rdd_partition(const struct key *key, const struct column *columns, size_t index,
			     uint32_t partitions);

/*
 * Returns the partition that DataFrame.repartition chooses. An absent text value is null; so is an
 * empty one if `empty_is_null` is set.
 */
uint32_t spark_sql_partition(const struct key *key, const struct column *columns, size_t index,
			     uint32_t partitions, bool empty_is_null);

#endif
