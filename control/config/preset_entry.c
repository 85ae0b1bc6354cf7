#include "config/preset_entry.h"

#include <ctype.h>

#include "config/rule.h"

#define REPO_MAX 200
#define DIGITS "0123456789"

static char *
lower_case(struct arena *arena, const char *text)
{
	char *copy = arena_strdup(arena, text);

	for (char *c = copy; *c != '\0'; c++)
		*c = (char)tolower((unsigned char)*c);
	return copy;
}

static const char *
read_repo(struct reader *reader, const struct node *node, const char *text)
{
	char *repo = lower_case(reader->arena, text);
	size_t length = strlen(repo);

	if (length > 4 && strcmp(repo + length - 4, ".git") == 0)
		repo[length - 4] = '\0';
	const char *slash = strchr(repo, '/');
	bool is_plain = length <= REPO_MAX && consists_of(repo, ALPHANUMERICS "-_.*/");

	if (is_plain && slash == NULL && !consists_of(repo, DIGITS))
		reader_fail(reader, node,
			    "'%s' lacks an owner or a name; write OWNER/NAME, or \"%s/*\" for all "
			    "of an owner's",
			    text, repo);
	else if (!is_plain ||
		 (slash != NULL && (slash == repo || slash[1] == '\0' || strchr(slash + 1, '/'))))
		reader_fail(reader, node,
			    "'%.80s' is not a repository; write OWNER/NAME without a host, or its "
			    "number",
			    text);
	return repo;
}

static const char *
read_project(struct reader *reader, const struct node *node, const char *text)
{
	if (strlen(text) > REPO_MAX || !consists_of(text, ALPHANUMERICS "-.:"))
		reader_fail(
			reader, node,
			"'%.80s' is not a project's ID or number; anyone can make a project, so "
			"no pattern is taken",
			text);
	return lower_case(reader->arena, text);
}

static void
refuse_unless(struct reader *reader, bool fits, const struct node *node,
	      const struct preset *preset, const char *because)
{
	if (node != NULL && !fits)
		reader_fail(reader, node, "'%s' makes no sense on preset %s, which %s", node->key,
			    preset->name, because);
}

/* An entry that is not inspected may write too, but only at the hosts that it reads from. */
static bool
adds_writes(const struct rule *entry)
{
	return entry->inspect && entry->may_write;
}

static void
check_access(struct reader *reader, const struct node *node, const struct preset *preset,
	     const struct rule *entry)
{
	const struct node *access = node_get(node, "access");

	if (!adds_writes(entry))
		return;
	if (preset->features.models)
		reader_fail(reader, access,
			    "preset %s admits inference, and never what stores or shares; allow a "
			    "path such as its files with a rule of your own",
			    preset->name);
	else if (!preset->features.writes)
		reader_fail(
			reader, access,
			"preset %s has no way to write; allow the host that you publish to with "
			"a rule of your own",
			preset->name);
	else if (preset->features.repos && node_get(node, "repos") == NULL)
		reader_fail(reader, access,
			    "'access: write' needs 'repos', or the sandbox could push to a "
			    "stranger's repository");
	for (uint32_t i = 0; i < entry->repo_count; i++)
		if (memchr(entry->repos[i], '*', strcspn(entry->repos[i], "/")) != NULL)
			diagnostics_add(&reader->warnings, node_get(node, "repos"),
					"anyone can register an owner that matches '%s', and then "
					"read what the sandbox writes; name each owner",
					entry->repos[i]);
}

void
preset_entry_read(struct reader *reader, const struct node *node, const struct preset *preset,
		  struct rule *entry)
{
	const struct route_features *has = &preset->features;
	const struct node *repos = node_get(node, "repos");
	const struct node *projects = node_get(node, "projects");
	const struct node *limits = node_get(node, "limits");
	const struct node *model_options[] = {
		node_get(node, "models"),     node_get(node, "server_tools"),
		node_get(node, "max_output"), node_get(node, "context_window"),
		node_get(limits, "tokens"),   node_get(limits, "spend"),
	};

	for (size_t i = 0; i < COUNT_OF(model_options); i++)
		refuse_unless(reader, has->models, model_options[i], preset, "calls no model");
	refuse_unless(reader, has->repos, repos, preset, "cannot be kept to some repositories");
	refuse_unless(reader, has->projects, projects, preset, "has no projects");
	if (has->repos)
		entry->repos = rule_read_texts(reader, repos, &entry->repo_count, read_repo);
	if (has->projects)
		entry->repos = rule_read_texts(reader, projects, &entry->repo_count, read_project);
	if (has->projects && entry->credential != NULL && projects == NULL)
		reader_fail(
			reader, node_get(node, "credential"),
			"a credential on preset %s needs 'projects', because a stranger can let "
			"its account into a project that logs prompts",
			preset->name);
	check_access(reader, node, preset, entry);
	if (entry->limits != NULL)
		entry->budget_key = arena_format(reader->arena, "preset %s", preset->name);
}

uint32_t
preset_entry_rule_count(const struct preset *preset, const struct rule *entry)
{
	return preset->rule_count + (adds_writes(entry) ? preset->write_rule_count : 0);
}

struct rule
preset_entry_rule(const struct preset *preset, const struct rule *entry, uint32_t index)
{
	struct rule rule = preset->rules[index];

	rule.limits = entry->limits;
	rule.budget_key = entry->budget_key;
	if (!entry->inspect) {
		rule.routes = NULL;
		return rule;
	}
	rule.may_write = entry->may_write;
	rule.repos = entry->repos;
	rule.repo_count = entry->repo_count;
	/* Plain HTTP has the routes alone: it needs no proxy, and never gets a credential. */
	if (!(rule.protocols & PROTOCOL_TLS))
		return rule;
	rule.inspect = true;
	rule.credential = entry->credential;
	rule.sandbox_keys = entry->sandbox_keys;
	rule.models = entry->models;
	rule.model_count = entry->model_count;
	rule.server_tools = entry->server_tools;
	rule.max_output = entry->max_output;
	rule.context_window = entry->context_window;
	return rule;
}

bool
preset_rule_takes_uploads(const struct preset *preset, const struct rule *rule)
{
	if (rule->routes == NULL)
		return preset->uploads;
	return rule->may_write ||
	       (preset->features.models && (rule->sandbox_keys || rule->server_tools != 0));
}
