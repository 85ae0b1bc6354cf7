/* GET /v1/ca, and the proxy's part of the gateway's health and status. */
#include "api/http/response.h"
#include "api/routes/handlers.h"
#include "base/clock.h"
#include "util/json.h"
#include "util/time.h"

struct result
route_get_authority(struct request *request)
{
	struct supervisor *supervisor = request->services->supervisor;
	const char *certificates = supervisor_authority(supervisor, &request->arena);
	struct response_text text;

	if (certificates == NULL) {
		const struct proxy_status status = supervisor_status(supervisor);

		return result_error(RESULT_UNAVAILABLE, NULL, "there is no authority: %s",
				    status.error.text);
	}
	response_begin(&text);
	fputs(certificates, text.file);
	return response_end(request, &text, "application/x-pem-file");
}

bool
status_proxy_works(const struct proxy_status *status, struct error *fault)
{
	if (!status->is_up)
		return error_set(fault, "the proxy is down: %s", status->error.text);
	return status->authority_expires > clock_read(CLOCK_REALTIME) / SECOND ||
	       error_set(fault, "the authority has expired");
}

json_t *
status_proxy_to_json(const struct services *services)
{
	const struct proxy_status status = supervisor_status(services->supervisor);
	/* An authority may last until the year 9999, which nanoseconds do not reach. */
	uint64_t expires = min_u64(status.authority_expires, INT64_MAX / SECOND) * SECOND;
	struct error fault = {0};
	bool works = status_proxy_works(&status, &fault);

	return json_pack("{sb sb sI so so}", "up", status.is_up, "needed",
			 registry_inspects(services->registry), "restarts",
			 (json_int_t)status.restarts, "error",
			 json_safe_string(works ? NULL : fault.text), "authority_expires",
			 expires != 0 ? time_to_json(expires) : json_null());
}
