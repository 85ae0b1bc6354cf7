/* Incidents' bundles, and the key that checks them. For the request's thread. */
#pragma once

#include "api/request.h"

struct outcome bundles_serve(struct request *request);
struct outcome bundles_serve_key(struct request *request);
