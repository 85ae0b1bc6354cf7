#include "base/reason.h"

const char *const verdict_names[] = ENUM_NAMES(VERDICTS);
const char *const severity_names[] = ENUM_NAMES(SEVERITIES);

#define REASON_NAME(id, name, severity, text) name,
const char *const reason_names[] = {"", REASONS(REASON_NAME) NULL};

#define REASON_DETAILS(id, name, severity, text) {SEVERITY_##severity, text},
static const struct {
	enum severity severity;
	const char *text;
} reasons[REASON_COUNT] = {{SEVERITY_LOW, ""}, REASONS(REASON_DETAILS)};

const char *
reason_name(enum reason reason)
{
	return reason_names[reason];
}

enum reason
reason_from_name(const char *name)
{
	return enum_from_name(reason_names, name, REASON_NONE);
}

const char *
reason_text(enum reason reason)
{
	return reasons[reason].text;
}

enum severity
reason_severity(enum reason reason)
{
	return reasons[reason].severity;
}

const char *
severity_name(enum severity severity)
{
	return severity_names[severity];
}

const char *
verdict_name(enum verdict verdict)
{
	return verdict_names[verdict];
}

bool
reason_denies_in_monitor_mode(enum reason reason)
{
	return reason == REASON_LATERAL || reason == REASON_SPOOFED_SOURCE ||
	       reason == REASON_NO_ROOM || reason == REASON_CONTAINED ||
	       reason == REASON_UPSTREAM_UNTRUSTED;
}

bool
reason_is_about_a_name(enum reason reason)
{
	return reason == REASON_LOOKUP_DENIED || reason == REASON_NAME_DENIED ||
	       reason == REASON_NAME_MISMATCH || reason == REASON_METHOD_DENIED ||
	       reason == REASON_PATH_DENIED || reason == REASON_FOREIGN_CREDENTIAL;
}
