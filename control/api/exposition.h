/* Writes metrics in Prometheus's text format. For the request's thread. */
#pragma once

#include "api/request.h"

/* Every label's value is a number or a word of the gateway's own, so none needs escaping. */
struct exposition {
	FILE *file;
	const char *family; /* the one that is being written */
	const struct services *services;
	const struct gauges *gauges; /* one for each worker */
};

/* A family whose name has "_total" is a counter, and any other a gauge. */
void exposition_begin(struct exposition *sheet, const char *family, const char *help);
void exposition_sample(struct exposition *sheet, uint64_t value, const char *labels, ...)
	__attribute__((format(printf, 3, 4)));
/* A whole family of one sample, without labels. */
void exposition_single(struct exposition *sheet, const char *family, uint64_t value,
		       const char *help);
