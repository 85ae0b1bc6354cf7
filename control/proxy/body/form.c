#include "proxy/body/form.h"

#include "proto/http_syntax.h"
#include "proxy/http/content_type.h"

const char *
form_of_body(const struct http_head *request, struct span body, struct span *form)
{
	const struct http_field *field = http_head_find(request, "content-type");
	struct span type = http_head_value(request, "content-type");

	*form = span_first(body, content_type_is_json(type) ? 0 : body.length);
	if (body.length == 0)
		return NULL;
	if (field && http_head_find_next(request, field))
		return "The request has more than one Content-Type.";
	if (http_syntax_starts_with(type, "multipart/"))
		return "The body has several parts. Send it as JSON.";
	if (!content_type_is_ascii_superset(type))
		return "The body is in an unusual character set. Send it as UTF-8.";
	return NULL;
}
