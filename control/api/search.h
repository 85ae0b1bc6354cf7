/* One page of the event history. For the request's thread. */
#pragma once

#include "api/request.h"

struct outcome search_events(struct request *request);
/* A page of those that are kept with the incident in the path. */
struct outcome search_incident_events(struct request *request);
