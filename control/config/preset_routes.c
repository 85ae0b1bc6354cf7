#include "config/preset_routes.h"

#include "policy/routes.h"

#define ROUTES_MAX 256 /* of one host */

static const char *const effect_names[] = ENUM_NAMES(ROUTE_EFFECTS);
static const char *const format_names[] = ENUM_NAMES(BODY_FORMATS);

struct route_list {
	struct preset_route all[ROUTES_MAX];
	uint32_t count;
};

/* The parts of `text` that are not empty, and then NULL. */
static const char **
split(struct arena *arena, const char *text, const char *separator, uint32_t *count)
{
	char *rest = arena_strdup(arena, text);
	size_t room = 2;

	for (const char *c = text; *c != '\0'; c++)
		room += *c == separator[0];
	const char **parts = arena_array(arena, room, sizeof(*parts));
	uint32_t used = 0;

	for (char *part; (part = strsep(&rest, separator)) != NULL;)
		if (part[0] != '\0')
			parts[used++] = part;
	if (count != NULL)
		*count = used;
	return parts;
}

static struct route_segment
parse_segment(struct routes_reader *reader, const char *text)
{
	if (strcmp(text, "**") == 0)
		return (struct route_segment){ROUTE_SEGMENT_ANY};
	if (strcmp(text, "{repo}") == 0) {
		reader->features.repos = true;
		return (struct route_segment){ROUTE_SEGMENT_REPO};
	}
	if (strcmp(text, "{id}") == 0 || strcmp(text, "{project}") == 0) {
		reader->features.projects |= strcmp(text, "{project}") == 0;
		return (struct route_segment){ROUTE_SEGMENT_ID};
	}
	return (struct route_segment){ROUTE_SEGMENT_TEXT,
				      split(reader->reader->arena, text, "|", NULL)};
}

/* Adds what `text` says to `route`, which has its entry's options. False if it is no route. */
static bool
parse_route(struct routes_reader *reader, const char *text, const char *below,
	    struct preset_route *route)
{
	static const char *const get_and_head[] = {"GET", "HEAD", NULL};
	struct arena *arena = reader->reader->arena, *scratch = &reader->reader->scratch;
	char *rest = arena_strdup(scratch, text);
	const char *methods = strsep(&rest, " ");
	const char *path = strsep(&rest, "?");
	const char *parameter = strsep(&rest, "=");

	if (!consists_of(methods, "ABCDEFGHIJKLMNOPQRSTUVWXYZ|") || path == NULL ||
	    path[0] != '/' || strchr(path, ' ') != NULL || (parameter != NULL && rest == NULL))
		return false;
	route->websocket = strcmp(methods, "WEBSOCKET") == 0;
	if (strcmp(methods, "GET") == 0)
		route->methods = get_and_head;
	else if (strcmp(methods, "ANY") != 0)
		route->methods = split(arena, route->websocket ? "GET" : methods, "|", NULL);
	if (parameter != NULL) {
		route->parameter = arena_strdup(arena, parameter);
		route->values = split(arena, rest, "|", NULL);
		route->query = arena_format(arena, "%s=%s", parameter, route->values[0] ?: "");
	}
	const char **texts = split(scratch, arena_format(scratch, "%s%s", below, path), "/",
				   &route->segment_count);
	struct route_segment *segments =
		arena_array(arena, route->segment_count, sizeof(*segments));

	for (uint32_t i = 0; i < route->segment_count; i++)
		segments[i] = parse_segment(reader, texts[i]);
	route->segments = segments;
	return true;
}

static void
add_entry(struct routes_reader *routes, const struct node *entry, const char *below,
	  struct route_list *list)
{
	struct reader *reader = routes->reader;
	struct preset_route options = {
		.without_repos = reader_bool(reader, node_get(entry, "without_repos"), false),
		.body_format = reader_choice(reader, node_get(entry, "body"), "body format",
					     format_names, BODY_UNREAD),
		.keys = reader_choice(reader, node_get(entry, "keys"), "kind of keys",
				      WORDS("usual", "issued", "signed", "hidden"),
				      ROUTE_KEYS_USUAL),
		.why = reader_string(reader, node_get(entry, "why"), NODE_TEXT_MAX, NULL),
	};
	uint32_t effects = 0;

	for (enum route_effect effect = 0; effect < ROUTE_EFFECT_COUNT; effect++)
		if (node_get(entry, effect_names[effect]) != NULL) {
			options.effect = effect;
			effects++;
		}
	if (effects != 1 || (options.effect == ROUTE_NEVER && options.why == NULL))
		reader_fail(reader, entry, "an entry has one effect, and 'never' needs a 'why'");
	routes->features.writes |= options.effect == ROUTE_WRITE;
	routes->features.models |= body_is_model_call(options.body_format);

	struct node_list items = reader_nonempty_list(
		reader, node_get(entry, effect_names[options.effect]), ROUTES_MAX - list->count);

	for (uint32_t i = 0; i < items.count; i++) {
		struct preset_route *route = &list->all[list->count++];

		*route = options;
		if (!parse_route(routes, reader_text(reader, items.at[i]) ?: "", below, route))
			reader_fail(reader, items.at[i], "expected a route, such as GET /path");
	}
}

static void
add_entry_or_api(struct routes_reader *routes, const struct node *entry, const char *below,
		 struct route_list *list)
{
	const char *name = reader_text(routes->reader, node_get(entry, "api"));
	const struct node *api = name ? strmap_find(routes->apis, name) : NULL;

	if (name == NULL)
		add_entry(routes, entry, below, list);
	else if (api == NULL)
		reader_fail(routes->reader, entry, "no earlier preset has the API '%s'", name);
	else
		for (entry = api->first; entry != NULL; entry = entry->next)
			add_entry(routes, entry, below, list);
}

static const struct routes *
finish(struct routes_reader *reader, const struct preset_route *all, uint32_t count)
{
	struct arena *arena = reader->reader->arena;
	const struct routes routes = {reader->name, arena_copy(arena, all, count, sizeof(*all)),
				      count};

	return arena_copy(arena, &routes, 1, sizeof(routes));
}

const struct routes *
preset_routes_read(struct routes_reader *routes, const struct node *node, const char *below)
{
	const struct map_keys keys = {
		.optional = WORDS(ROUTE_EFFECTS(ENUM_NAME) "api", "below", "body", "keys",
				  "without_repos", "why"),
	};
	struct reader *reader = routes->reader;
	struct node_list entries = reader_nonempty_list(reader, node, ROUTES_MAX);
	struct route_list list = {0};

	for (uint32_t i = 0; i < entries.count; i++) {
		const struct node *entry = entries.at[i];
		struct node_list paths = reader_list(reader, node_get(entry, "below"), ROUTES_MAX);

		reader_map(reader, entry, &keys);
		if (paths.count == 0)
			add_entry_or_api(routes, entry, below, &list);
		for (uint32_t j = 0; j < paths.count; j++)
			add_entry_or_api(routes, entry, reader_text(reader, paths.at[j]) ?: "",
					 &list);
	}
	return finish(routes, list.all, list.count);
}

const struct routes *
preset_routes_default(struct routes_reader *reader)
{
	struct preset_route route = {.effect = ROUTE_READ};

	parse_route(reader, "GET /**", "", &route);
	return finish(reader, &route, 1);
}
