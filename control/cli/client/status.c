/* `sallyport status`: prints a running gateway's status. */
#include "cli/client/command.h"
#include "cli/commands.h"

static const char *
format_counts(struct arena *arena, const json_t *counts)
{
	const char *text = NULL;
	const char *key;
	json_t *count;

	json_object_foreach((json_t *)counts, key, count)
		text = display_join(arena, text, ", ",
				    display_join(arena, key, " ", display_plain(arena, count)));
	return text;
}

static const char *
format_pools(struct arena *arena, const json_t *pools)
{
	const char *text = NULL;
	const char *key;
	json_t *pool;

	json_object_foreach((json_t *)pools, key, pool) {
		const char *use = display_join(arena, display_field(arena, pool, "used"), "/",
					       display_field(arena, pool, "size"));

		text = display_join(arena, text, ", ", display_join(arena, key, " ", use));
	}
	return text;
}

static const char *
format_feed(struct arena *arena, const json_t *feed)
{
	bool connected = json_is_true(json_object_get(feed, "connected"));

	if (!json_is_object(feed))
		return "none";
	return display_join(arena,
			    display_join(arena, connected ? "connected" : "NOT CONNECTED", ", lag ",
					 display_field(arena, feed, "lag")),
			    ": ", display_field(arena, feed, "error"));
}

static const char *
format_proxy(struct arena *arena, const json_t *proxy)
{
	const char *error = display_field(arena, proxy, "error");
	const char *state = error == NULL                                    ? "up"
			    : json_is_true(json_object_get(proxy, "needed")) ? "NOT WORKING"
									     : "not needed";

	return display_join(
		arena,
		display_join(arena, state, ", restarts ", display_field(arena, proxy, "restarts")),
		": ", error);
}

static const struct column lines[] = {
	{"Gateway", "name"},
	{"Version", "version"},
	{"Up for", "started_at", display_age},
	{"Workers", "workers"},
	{"Lockdown", "lockdown"},
	{"State stored", "stored"},
	{"Sandboxes", "sandboxes", format_counts},
	{"Policies", "policies"},
	{"Pools", "pools", format_pools},
	{"Sandbox port", "ports.sandbox", format_counts},
	{"World port", "ports.world", format_counts},
	{"Journal", "journal", format_counts},
	{"Redis feed", "feed", format_feed},
	{"Proxy", "proxy", format_proxy},
	{"Resolvers", "site.resolvers"},
	{0},
};

const struct client_spec command_status = {
	.about = "Shows a running gateway's sandboxes, pools, ports, journal, feed and proxy.\n\n"
		 "  sallyport status --config sallyport.yaml",
	.path = "/v1/status",
	.columns = lines,
};
