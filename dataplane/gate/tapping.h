/* Shares the tap among sandboxes, names them in it, and accounts for what does not fit. */
#pragma once

#include "gate/shard.h"

void tapping_put(struct shard *shard, struct sandbox *sandbox, const struct tap_packet *fate,
		 struct span frame);
/* Reports a bounded number of the losses that are due. */
void tapping_report_losses(struct shard *shard);
/* Before the sandbox goes. */
void tapping_forget(struct shard *shard, struct sandbox *sandbox);
