/* Classifies a cell's text, for example to distinguish a header from data rows. */
#ifndef SHERD_DATA_CELL_TYPE_H
#define SHERD_DATA_CELL_TYPE_H

#include "base/bytes.h"

enum cell_type {
	CELL_EMPTY,
	CELL_PLACEHOLDER, /* Stands for a missing value: NA, null, ?, ... */
	CELL_NUMBER,	  /* May have a currency sign, digit groups or a percent sign. */
	CELL_DATE,	  /* Also a time, or other digit groups such as an IP address. */
	CELL_WORD,
	CELL_TYPE_COUNT,
};

/* `text` has no quotes and no outer blanks. */
enum cell_type classify_cell(struct slice text);

#endif
