#include "policy/rule.h"

#include <ctype.h>

#include "policy/price.h"
#include "proto/http_path.h"

bool
rule_allows_port(const struct rule *rule, uint16_t port)
{
	for (uint32_t i = 0; i < rule->port_count; i++)
		if (port >= rule->ports[i].first && port <= rule->ports[i].last)
			return true;
	return rule->port_count == 0;
}

bool
rule_allows_method(const struct rule *rule, struct span method)
{
	bool is_head = span_equal(method, span_of_text("HEAD"));

	for (uint32_t i = 0; i < rule->method_count; i++)
		if (span_equal(method, span_of_text(rule->methods[i])) ||
		    (is_head && strcmp(rule->methods[i], "GET") == 0))
			return true;
	return rule->method_count == 0;
}

/* RFC 3986 section 2.1: letter case makes no difference in an escape's digits. */
static bool
starts_with(struct span path, struct span prefix)
{
	if (path.length < prefix.length)
		return false;
	for (size_t i = 0; i < prefix.length; i++) {
		bool is_digit = (i >= 1 && prefix.data[i - 1] == '%') ||
				(i >= 2 && prefix.data[i - 2] == '%');

		if (is_digit ? tolower(path.data[i]) != tolower(prefix.data[i])
			     : path.data[i] != prefix.data[i])
			return false;
	}
	return true;
}

static bool
is_under(struct span path, struct span prefix)
{
	if (!starts_with(path, prefix))
		return false;
	if (path.length == prefix.length ||
	    (prefix.length > 0 && prefix.data[prefix.length - 1] == '/'))
		return true;
	return path.data[prefix.length] == '/' || path.data[prefix.length] == '?';
}

size_t
rule_path_length(const struct rule *rule, struct span path)
{
	size_t longest = 0;

	for (uint32_t i = 0; i < rule->path_count; i++) {
		struct span prefix = span_of_text(rule->paths[i]);

		if (prefix.length > longest && is_under(path, prefix))
			longest = prefix.length;
	}
	return longest;
}

bool
rule_allows_path(const struct rule *rule, struct span path)
{
	return rule->path_count == 0 ||
	       (rule_path_length(rule, path) > 0 && !http_path_has_traversal(path));
}

static bool
is_exactly(struct span target, struct span path)
{
	return starts_with(target, path) &&
	       (target.length == path.length || target.data[path.length] == '?');
}

bool
rule_may_cover_path(const struct rule *rule, struct span path, struct span normal)
{
	uint8_t prefix_buf[HTTP_HEAD_MAX];

	for (uint32_t i = 0; i < rule->path_count; i++) {
		struct span listed = span_of_text(rule->paths[i]);

		/* Normalising drops the slash of /a/, but a plain /a is not below that. */
		if (is_under(normal, http_path_normalise(listed, prefix_buf)) &&
		    !(listed.data[listed.length - 1] == '/' &&
		      is_exactly(path, span_first(listed, listed.length - 1))))
			return true;
	}
	return rule->path_count == 0;
}

bool
rule_allows_model(const struct rule *rule, const char *model)
{
	for (uint32_t i = 0; i < rule->model_count; i++)
		if (model_pattern_matches(rule->models[i], model))
			return true;
	return rule->model_count == 0;
}

static bool
is_listed(uint16_t value, const uint16_t *list, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		if (list[i] == value)
			return true;
	return false;
}

bool
rule_allows_app(const struct rule *rule, const struct app_label *label)
{
	return rule->app_count == 0 || is_listed(label->app, rule->apps, rule->app_count) ||
	       is_listed(label->master, rule->apps, rule->app_count);
}

bool
rule_lists_dns_type(const struct rule *rule, uint16_t type)
{
	return is_listed(type, rule->dns_types, rule->dns_type_count);
}
