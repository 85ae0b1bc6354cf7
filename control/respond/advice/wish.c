#include "respond/advice/wish.h"

#include "config/terms.h"

static const char *
with_list(struct arena *arena, const char *text, const char *key, const char *item)
{
	return item ? arena_format(arena, "%s, %s: [\"%s\"]", text, key, item) : text;
}

static const char *
listable(struct arena *arena, const char *target)
{
	if (target == NULL)
		return NULL;
	const char *path = arena_format(arena, "%.*s", (int)strcspn(target, "?"), target);

	return terms_path_problem(path) == NULL && strpbrk(path, "\"\\") == NULL ? path : NULL;
}

const char *
wish_write(struct arena *arena, const struct wish *wish)
{
	const char *text =
		arena_format(arena, "%s: \"%s\"", wish->is_address ? "cidr" : "host", wish->host);

	if (wish->port != 0)
		text = arena_format(arena, "%s, ports: [%u]", text, wish->port);
	if (wish->protocols != NULL)
		text = arena_format(arena, "%s, protocols: [%s]", text, wish->protocols);
	text = with_list(arena, text, "methods", wish->method);
	text = with_list(arena, text, "paths", listable(arena, wish->path));
	text = with_list(arena, text, "addresses", wish->address);
	return arena_format(arena, "{%s%s}", text, wish->private ? ", private: true" : "");
}
