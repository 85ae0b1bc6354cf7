#include "gate/alarm.h"

void
alarm_raise(struct shard *shard, const struct sandbox *sandbox)
{
	(void)shard;
	(void)sandbox;
}
