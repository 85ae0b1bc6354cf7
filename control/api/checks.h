#pragma once

#include "api/exposition.h"

void checks_write_metrics(struct exposition *sheet);
