/* The routes of policies: list, get, put and remove; and of the credentials that they name. */
#include "api/routes/handlers.h"

struct result
route_list_policies(struct request *request)
{
	return registry_list_policies(request->services->registry);
}

struct result
route_list_credentials(struct request *request)
{
	return registry_list_credentials(request->services->registry);
}

struct result
route_list_prices(struct request *request)
{
	return registry_list_prices(request->services->registry);
}

struct result
route_get_policy(struct request *request)
{
	return registry_get_policy(request->services->registry, request->subject);
}

struct result
route_put_policy(struct request *request)
{
	return registry_put_policy(request->services->registry, &request->actor, request->subject,
				   request->body.json);
}

struct result
route_remove_policy(struct request *request)
{
	return registry_remove_policy(request->services->registry, &request->actor,
				      request->subject);
}
