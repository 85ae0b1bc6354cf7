/* Writes an export's pcapng blocks (draft-ietf-opsawg-pcapng), which libpcap cannot. Any thread. */
#pragma once

#include <stdio.h>

#include "capture/exporter.h"
#include "capture/shelf.h"

/* The section, with `about` and the losses as comments, and its one interface. */
void pcapng_begin(FILE *file, const char *about, const struct exporter_tally *tally);
void pcapng_add(FILE *file, const struct parcel_packet *packet, const struct shelf *shelf);
/* The interface's statistics, with the losses again. */
void pcapng_end(FILE *file, const struct exporter_tally *tally, uint64_t date);
