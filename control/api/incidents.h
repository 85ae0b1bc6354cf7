#pragma once

#include "api/exposition.h"

void incidents_write_metrics(struct exposition *sheet);
