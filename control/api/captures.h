#pragma once

#include "api/exposition.h"

void captures_write_metrics(struct exposition *sheet);
