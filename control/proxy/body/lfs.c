#include "proxy/body/lfs.h"

#include <stdlib.h>

#include "proxy/body/form.h"
#include "proxy/body/strict_json.h"
#include "proxy/http/query.h"

/* Frameworks such as Rails merge parameters with the members of a JSON body. */
static bool
has_operation(struct span parameters)
{
	for (struct query_parameter parameter; query_next(&parameters, &parameter);)
		if (strcmp(parameter.name, "operation") == 0)
			return true;
	return false;
}

const char *
lfs_read_batch(const struct http_head *request, struct span body, bool *writes)
{
	struct span form;
	const char *error = form_of_body(request, body, &form);

	*writes = true;
	if (error)
		return error;
	if (has_operation(query_of_target(request->target)) || has_operation(form))
		return "The LFS request has \"operation\" as a parameter.";

	struct error cause = {0};
	struct json_node *root = strict_json_parse(body, &cause);
	const struct json_node *operation = json_node_member(root, "operation", &cause);

	if (error_is_set(&cause) || json_node_type(operation) != JSON_NODE_STRING)
		error = "The body of an LFS batch must be valid JSON with exactly one "
			"\"operation\".";
	else
		*writes = !json_node_is(operation, "download");
	free(root);
	return error;
}
