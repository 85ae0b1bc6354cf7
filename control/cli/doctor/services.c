/* The doctor's checks of the API's address and certificate, Redis and the hooks. */
#include <errno.h>
#include <gnutls/x509.h>
#include <hiredis.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/http/listener.h"
#include "cli/doctor/doctor.h"
#include "config/shipped_hooks.h"
#include "events/redis_feed.h"
#include "hooks/load.h"

#define DAY_SECONDS (24L * 60 * 60)
#define EXPIRY_WARNING_DAYS 14
#define REDIS_EVENT_SIZE 900 /* what a typical event takes in the stream */
#define MEGABYTE 1000000

/* Whether only this user's permissions hide the file. `run` opens it before it drops privileges. */
static bool
is_unreadable(const char *path)
{
	return path != NULL && getuid() != 0 && access(path, R_OK) != 0 && errno == EACCES;
}

static void
check_certificate(struct doctor *doctor)
{
	const struct config_api *api = &doctor->config->api;
	const char *path = api->certificate;
	struct error error = {0};
	struct listener *listener = listener_load(api, &error);

	if (listener == NULL) {
		doctor_report(doctor, DOCTOR_FAULT, "%s", error.text);
		doctor_suggest_edit(doctor, "api.tls");
		return;
	}
	const gnutls_datum_t data = {(uint8_t *)listener->certificate,
				     strlen(listener->certificate)};
	gnutls_x509_crt_t certificate;
	time_t now = time(NULL), start = 0, end = 0;

	if (gnutls_x509_crt_init(&certificate) != 0)
		arena_require(NULL);
	if (gnutls_x509_crt_import(certificate, &data, GNUTLS_X509_FMT_PEM) == 0) {
		start = gnutls_x509_crt_get_activation_time(certificate);
		end = gnutls_x509_crt_get_expiration_time(certificate);
	}
	gnutls_x509_crt_deinit(certificate);
	listener_close(listener);
	long days = (end - now) / DAY_SECONDS;
	bool is_valid = start <= now && now < end;

	if (!is_valid)
		doctor_report(doctor, DOCTOR_FAULT, "%s %s", path,
			      now < start ? "is not valid yet" : "has expired");
	else
		doctor_report(doctor, days < EXPIRY_WARNING_DAYS ? DOCTOR_WARNING : DOCTOR_OK,
			      "%s is valid for %ld more days", path, days);
	if (!is_valid || days < EXPIRY_WARNING_DAYS)
		doctor_suggest(
			doctor,
			"openssl x509 -x509toreq -copy_extensions copy -in %s -key %s  # and "
			"have this request signed",
			doctor_quote(doctor, path), doctor_quote(doctor, api->key));
}

void
doctor_check_api(struct doctor *doctor)
{
	struct config_api api = doctor->config->api;
	struct error error = {0};

	if (is_unreadable(api.certificate) || is_unreadable(api.key))
		doctor_report(doctor, DOCTOR_UNCHECKED,
			      "the certificate and its key are closed to this user");
	else if (api.certificate != NULL)
		check_certificate(doctor);
	api.certificate = NULL;
	struct listener *listener = listener_open(&api, &error);
	int err = listener != NULL ? 0 : errno;

	listener_close(listener);
	if (err == 0 || (err == EADDRINUSE && doctor->is_running)) {
		doctor_report(doctor, DOCTOR_OK, "%s is %s", api.listen,
			      err ? "in use, as the gateway is running" : "free");
	} else if ((err == EADDRINUSE && doctor->may_be_running) ||
		   (err == EACCES && getuid() != 0)) {
		doctor_report(doctor, DOCTOR_UNCHECKED, "%s", error.text);
	} else if (err == EADDRINUSE) {
		doctor_report(doctor, DOCTOR_FAULT, "%s", error.text);
		doctor_suggest(doctor,
			       "sudo ss -ltnp 'sport = :%u'  # and stop that, or change api.listen",
			       api.port);
	} else {
		doctor_report(doctor, DOCTOR_FAULT, "%s", error.text);
		doctor_suggest_edit(doctor, "api.listen");
	}
}

/* False after reporting why the gateway could not use it. */
static bool
check_redis_file(struct doctor *doctor, const char *path, int mode)
{
	int err = path != NULL ? doctor_access(doctor, path, mode) : 0;

	if (err == DOCTOR_UNKNOWN) {
		doctor_report(doctor, DOCTOR_UNCHECKED, "whether the gateway may open %s", path);
		return access(path, mode) == 0;
	}
	if (err != EACCES)
		return true;
	doctor_report(doctor, DOCTOR_FAULT, "the gateway may not open %s", path);
	doctor_suggest_access(doctor, path, mode & W_OK ? "rw" : "r");
	return false;
}

static void
suggest_redis_fix(struct doctor *doctor, enum redis_failure failure)
{
	const char *host = doctor->config->redis.host;
	bool is_local = host == NULL || strcmp(host, "localhost") == 0 ||
			strcmp(host, "::1") == 0 || strncmp(host, "127.", strlen("127.")) == 0;

	if (is_local && failure == REDIS_FAILURE_CONNECT)
		doctor_suggest(doctor, "sudo systemctl start redis-server");
	else if (failure == REDIS_FAILURE_WRONG_TYPE)
		doctor_suggest(doctor, "redis-cli RENAME " REDIS_FEED_STREAM " " REDIS_FEED_STREAM
				       ".old  # on that server");
	else
		doctor_suggest_edit(doctor, "redis");
}

/* `key` starts with a newline and ends with a colon. */
static uint64_t
info_number(const redisReply *info, const char *key)
{
	const char *found = strstr(info->str ?: "", key);

	return found != NULL ? strtoull(found + strlen(key), NULL, 10) : 0;
}

static void
check_redis_memory(struct doctor *doctor, struct redis_conn *conn)
{
	const struct redis_options *redis = &doctor->config->redis;
	struct error error = {0};
	redisReply *info = redis_conn_call(conn, 2, (const char *[]){"INFO", "memory"}, &error);

	if (info == NULL) {
		doctor_report(doctor, DOCTOR_WARNING, "the feed cannot see how full %s is: %s",
			      redis_conn_name(conn), error.text);
		doctor_suggest(doctor, "redis-cli ACL SETUSER %s +info  # on that server",
			       doctor_quote(doctor, redis->user ?: "default"));
		return;
	}
	uint64_t limit = info_number(info, "\nmaxmemory:");
	uint64_t available = limit ?: info_number(info, "\ntotal_system_memory:");
	uint64_t needed = (uint64_t)redis->max_length * REDIS_EVENT_SIZE;

	freeReplyObject(info);
	needed += min_u64(needed / 3, REDIS_FEED_HEADROOM_MAX);
	if (available == 0 || needed <= available) {
		doctor_report(doctor, DOCTOR_OK, "%s answers", redis_conn_name(conn));
		return;
	}
	doctor_report(doctor, DOCTOR_WARNING,
		      "redis.max_length needs about %" PRIu64 " MB, but %s has %" PRIu64 " MB %s",
		      needed / MEGABYTE + 1, redis_conn_name(conn), available / MEGABYTE,
		      limit ? "of maxmemory, so the stream keeps fewer events"
			    : "of memory and no maxmemory");
	doctor_suggest(doctor, "redis-cli CONFIG SET maxmemory %" PRIu64 "  # on that server",
		       limit ? needed : available / 2);
}

void
doctor_check_redis(struct doctor *doctor)
{
	const struct redis_options *redis = &doctor->config->redis;
	struct error error = {0};

	if (redis->host == NULL && redis->path == NULL) {
		doctor_report(doctor, DOCTOR_OK, "none is configured");
		return;
	}
	if (!check_redis_file(doctor, redis->password_file, R_OK) ||
	    !check_redis_file(doctor, redis->path, R_OK | W_OK))
		return;
	struct redis_conn *conn = redis_conn_create(redis, &error);

	if (conn == NULL) {
		doctor_report(doctor, DOCTOR_FAULT, "%s", error.text);
		doctor_suggest(doctor, "sudoedit %s", doctor_quote(doctor, redis->password_file));
		return;
	}
	/*
	 * Call Redis from a script, as the feed does, since that is where an old server or a narrow
	 * ACL fails.
	 */
	const char *script = "return redis.call('EXISTS', KEYS[1]) == 0 or redis.call('XINFO', "
			     "'STREAM', KEYS[1])";
	const char *words[] = {"EVAL", script, "1", REDIS_FEED_STREAM};
	redisReply *reply = redis_conn_call(conn, COUNT_OF(words), words, &error);

	if (reply != NULL) {
		check_redis_memory(doctor, conn);
	} else {
		doctor_report(doctor, DOCTOR_FAULT, "%s: %s", redis_conn_name(conn), error.text);
		suggest_redis_fix(doctor, redis_conn_failure(conn));
	}
	freeReplyObject(reply);
	redis_conn_destroy(conn);
}

/* `needed` is the path, or something in it, that must exist. False after a report. */
static bool
check_hook_path(struct doctor *doctor, const struct config_hook *hook, const char *option,
		const char *path, const char *needed)
{
	if (access(needed, F_OK) == 0)
		return true;
	if (is_unreadable(needed)) {
		doctor_report(doctor, DOCTOR_UNCHECKED, "the %s of '%s' is closed to this user",
			      option, hook->name);
		return false;
	}
	doctor_report(doctor, DOCTOR_FAULT, "hook '%s' will fail: its %s %s", hook->name, option,
		      access(path, F_OK) != 0 ? "is missing" : "is of the wrong kind");
	doctor_suggest_edit(doctor, arena_format(&doctor->arena, "the hook %s", hook->name));
	return false;
}

/* Checks the root and the files that an example hook's command names. False after a report. */
static bool
check_hook_paths(struct doctor *doctor, const struct config_hook *hook)
{
	const struct shipped_hook *example = shipped_hooks_find(hook->command);
	bool ok = true;

	if (example == NULL)
		return true;
	const char *root = shipped_hooks_option(hook->command, "--root") ?: example->root;
	bool is_cgroup = strcmp(example->program, "kill-cgroup") == 0;

	if (root != NULL)
		ok = check_hook_path(doctor, hook, "--root", root,
				     arena_format(&doctor->arena, "%s/%s", root,
						  is_cgroup ? "cgroup.subtree_control" : "."));
	for (const char *const *option = WORDS("--token-file", "--url-file", "--ca-file");
	     *option != NULL; option++) {
		const char *path = shipped_hooks_option(hook->command, *option);

		ok &= path == NULL || check_hook_path(doctor, hook, *option, path, path);
	}
	return ok;
}

static void
check_hook(struct doctor *doctor, const struct config_hook *hook)
{
	const struct hook_load_options source = {doctor->path, doctor->config->state_dir,
						 .is_dry_run = true};
	const char *program = hook->command != NULL ? hook->command[0] : NULL;
	struct error error = {0};
	struct hook_set *plan = hook_set_load(&source, (struct config_hooks){hook, 1}, &error);

	if (plan != NULL) {
		if (check_hook_paths(doctor, hook))
			doctor_report(doctor, DOCTOR_OK, "'%s' has its %s", hook->name,
				      program ? "program" : "files; nothing was sent to its URL");
	} else if (is_unreadable(program) || is_unreadable(hook->secret_file) ||
		   is_unreadable(hook->token_file) || is_unreadable(hook->ca_file)) {
		doctor_report(doctor, DOCTOR_UNCHECKED, "the files of '%s' are closed to this user",
			      hook->name);
	} else {
		doctor_report(doctor, DOCTOR_FAULT, "%s", error.text);
		if (program != NULL && strchr(program, '/') != NULL && access(program, F_OK) == 0)
			doctor_suggest(doctor, "sudo chmod +x %s", doctor_quote(doctor, program));
		else
			doctor_suggest_edit(
				doctor, arena_format(&doctor->arena, "the hook %s", hook->name));
	}
	hook_set_free(plan);
}

void
doctor_check_hooks(struct doctor *doctor)
{
	const struct config_hooks *hooks = &doctor->config->hooks;
	const struct hook_load_options source = {doctor->path, .user = doctor->system_user};
	const char *path = doctor_quote(doctor, doctor->path);
	struct error error = {0};
	struct stat file;

	if (hooks->count == 0) {
		doctor_report(doctor, DOCTOR_OK, "none is configured");
	} else if (stat(doctor->path, &file) == 0 &&
		   !hook_check_config_owner(&source, &file, &error)) {
		doctor_report(doctor, DOCTOR_FAULT, "%s", error.text);
		doctor_suggest(doctor, "sudo chown root:%u %s && sudo chmod g=r,o-w %s",
			       doctor->system_user.gid, path, path);
	}
	for (uint32_t i = 0; i < hooks->count; i++)
		check_hook(doctor, &hooks->at[i]);
}
