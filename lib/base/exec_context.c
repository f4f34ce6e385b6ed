/* Initialises a job's memory limits and reports notices. */
#include "base/exec_context.h"

#include <stdarg.h>
#include <stdio.h>

void exec_context_init_memory(struct exec_context *context, size_t memory, unsigned threads)
{
	memory_budget_init(&context->budget, memory, threads);
	memory_account_set_limits(&context->memory_account, &context->budget);
}

void exec_context_notify(const struct exec_context *context, const char *format, ...)
{
	char text[SHERD_MESSAGE_MAX], escaped[SHERD_MESSAGE_MAX];
	va_list args;

	if (!context->note)
		return;
	va_start(args, format);
	(void)vsnprintf(text, sizeof text, format, args);
	va_end(args);
	sherd_escape(escaped, sizeof escaped, text);
	context->note(context->note_state, escaped);
}
