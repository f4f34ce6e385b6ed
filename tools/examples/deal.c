/*
 * deal FILE SEED: assigns records randomly to the 10 partitions of @dealt and prints their counts.
 */
#include <inttypes.h>
#include <sherd.h>
#include <stdio.h>
#include <stdlib.h>

/*
 * Hashes the seed and the record number with SplitMix64. Unlike rand(), this needs no lock, and the
 * result does not depend on thread scheduling.
 */
static uint32_t choose_random_partition(void *seed, struct sherd_bytes record,
					uint64_t record_number, uint32_t partition_count)
{
	uint64_t bits = *(const uint64_t *)seed + (record_number + 1) * 0x9e3779b97f4a7c15;

	(void)record;
	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return (uint32_t)((bits ^ bits >> 31) % partition_count);
}

static int print_partitions(void *state, const struct sherd_dataset *dataset,
			    struct sherd_error *err)
{
	(void)state;
	(void)err;
	for (size_t i = 0; i < dataset->partition_count; i++)
		printf("partition %zu: %" PRIu64 " records\n", i, dataset->partitions[i].records);
	return 0;
}

int main(int argc, char **argv)
{
	struct sherd_error err = { "out of memory" };
	struct sherd_job *job;
	uint64_t seed;
	bool failed;

	if (argc != 3) {
		(void)fputs("usage: deal FILE SEED\n", stderr);
		return 2;
	}
	seed = strtoull(argv[2], NULL, 10);
	job = sherd_job_new();
	failed = !job || sherd_job_add_step(job, "repartition", &err) ||
		 sherd_job_add_operand(job, argv[1], &err) ||
		 sherd_job_set(job, "number", "10", &err) ||
		 sherd_job_set_partitioner(job, choose_random_partition, &seed, &err) ||
		 sherd_job_set(job, "output", "@dealt", &err) ||
		 sherd_job_set(job, "overwrite", NULL, &err) || sherd_job_run(job, &err) ||
		 sherd_store_describe(NULL, "dealt", print_partitions, NULL, &err);
	if (failed)
		(void)fprintf(stderr, "deal: %s\n", err.message);
	sherd_job_free(job);
	return failed;
}
