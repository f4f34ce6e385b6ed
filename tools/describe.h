/* The output of `sherd ls` and `sherd info`, as tables or as JSON. */
#ifndef SHERD_TOOLS_DESCRIBE_H
#define SHERD_TOOLS_DESCRIBE_H

#include "sherd.h"
#include "terminal.h"

/* A table of more blocks or partitions than this is summarised. */
constexpr int ROWS_MAX = 64;

int print_listing(const char *store, struct sherd_error *err);
int print_listing_json(const char *store, struct sherd_error *err);
sherd_dataset_fn print_info, print_info_json;

/* The sections of print_info(). print_partitions() returns false if out of memory. */
bool print_partitions(const struct sherd_dataset *dataset, const struct terminal_style *style);
void print_blocks(const struct sherd_dataset *dataset);
void print_lineage(const struct sherd_dataset *dataset, const struct terminal_style *style);

#endif
