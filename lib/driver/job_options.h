/* The options that apply to a whole job, and not to one of its steps. */
#ifndef SHERD_DRIVER_JOB_OPTIONS_H
#define SHERD_DRIVER_JOB_OPTIONS_H

#include "plan/option.h"

constexpr int NODES_MAX = 2000;

/* In the order of the choices of --executor. */
enum executor { ON_THREADS, ON_SLURM };

/* Indexes into job_options, in the order of --help. */
enum job_option {
	OPT_OUTPUT,
	OPT_OVERWRITE,
	OPT_RESUME,
	OPT_COMPRESS,
	OPT_STORE,
	OPT_BLOCK_SIZE,
	OPT_THREADS,
	OPT_MEMORY,
	OPT_TMP,
	OPT_EXECUTOR,
	OPT_NODES,
	OPT_SLURM_OPTION,
	OPT_WORKER,
	OPT_FORMAT,
	OPT_SEPARATOR,
	OPT_HEADER,
	OPT_NO_HEADER,
	OPT_SKIP_LINES,
	OPT_COMMENT,
	OPT_ESCAPE,
	OPT_KEEP_EMPTY,
	OPT_RECORD_END,
	OPT_RECORD_SIZE,
	OPT_ENCODING,
	OPT_DECIMAL_COMMA,
	OPT_BAD_RECORDS,
	JOB_OPTION_COUNT,
};

extern const struct option_spec job_options[JOB_OPTION_COUNT];

/* Returns nullptr if no job option has that name. */
const struct option_spec *find_job_option(const char *name);

/* Whether the bytes of a dataset depend on the option. No such option names a file to write. */
bool job_option_affects_result(const struct option_spec *spec);

#endif
