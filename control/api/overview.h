/* What a console's first page needs. For the request's thread. */
#pragma once

#include "api/request.h"

struct outcome overview_get(struct request *request);
struct outcome overview_list_reasons(struct request *request);
