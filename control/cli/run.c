/* `sallyport run`: starts a live gateway's parts, takes its signals, and stops them. */
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/server.h"
#include "cli/commands.h"
#include "cli/host/state_dir.h"
#include "cli/host/wiring.h"
#include "cli/reload.h"
#include "cli/usage.h"

#define STOP_SECONDS 40

struct gateway {
	const char *config_path;
	sigset_t signals;
	struct fault fault;
	/* As at the start. A reload changes no key that is read here. */
	struct config *config;

	/* In the order in which they start. */
	struct hooks *hooks;
	struct listener *listener;
	struct wiring wiring;
	struct store *store;
	struct journal *journal;
	struct history *history;
	struct tokens *tokens;
	struct signet *signet;
	struct channel *channels[WORKERS_MAX];
	struct tap *taps[WORKERS_MAX];
	struct commons *commons;
	struct vault *vault;
	struct crew *crew;
	struct estate *estate;
	struct incidents *incidents;
	struct checks *checks;
	struct feed *feed;
	struct pulse *pulse;
	struct server *server;
};

/* The lock comes first, so that a second gateway is told of the first, and touches nothing. */
static bool
take_host(struct gateway *gateway)
{
	const struct config *config = gateway->config;
	struct fault *fault = &gateway->fault;
	struct account account;

	if (!wiring_plan(&gateway->wiring, config, fault) ||
	    !account_find(&account, config->user, fault) ||
	    !state_dir_take(config->state_dir, &account, fault))
		return false;
	gateway->hooks = hooks_start(gateway->config_path, config, fault);
	if (gateway->hooks == NULL)
		return false;
	gateway->listener = listener_open(&config->api, fault);
	return gateway->listener != NULL && wiring_open(&gateway->wiring, config, fault) &&
	       account_become(&account, fault);
}

static bool
open_journal(struct gateway *gateway)
{
	const struct config *config = gateway->config;
	char folder[PATH_MAX + sizeof(STATE_DIR_JOURNAL)];

	snprintf(folder, sizeof(folder), "%s/" STATE_DIR_JOURNAL, config->state_dir);
	gateway->journal = journal_open(&(struct journal_options){
		.folder = folder,
		.host = config->name,
		.max_size = config->journal_max_size,
		.max_age = config->journal_max_age,
	});
	return gateway->journal != NULL;
}

static bool
open_state(struct gateway *gateway)
{
	const char *state_dir = gateway->config->state_dir;

	gateway->store = store_open(state_dir);
	if (gateway->store == NULL || !open_journal(gateway))
		return false;
	gateway->history = history_open(gateway->journal, state_dir);
	if (gateway->history == NULL)
		return false;
	gateway->tokens = tokens_open(gateway->store, state_dir);
	if (gateway->tokens == NULL)
		return false;
	gateway->signet = signet_open(state_dir, &gateway->fault);
	return gateway->signet != NULL;
}

static bool
make_channels(struct gateway *gateway)
{
	for (uint32_t i = 0; i < gateway->config->workers; i++) {
		gateway->channels[i] = channel_create(CHANNEL_RECORD_BYTES, NULL, NULL);
		gateway->taps[i] = tap_create(TAP_BYTES);
		if (gateway->channels[i] == NULL || gateway->taps[i] == NULL)
			return fault_no_memory(&gateway->fault);
	}
	gateway->commons = commons_create();
	return gateway->commons != NULL || fault_no_memory(&gateway->fault);
}

static bool
open_vault(struct gateway *gateway)
{
	gateway->vault = vault_open(&(struct vault_options){
		.state_dir = gateway->config->state_dir,
		.bounds = gateway->config->capture,
		.taps = gateway->taps,
		.workers = gateway->config->workers,
		.journal = gateway->journal,
	});
	if (gateway->vault == NULL)
		return false;
	/* If the state is lost, a new sandbox must still not get an old one's packets. */
	commons_skip_generations(gateway->commons, vault_last_generation(gateway->vault));
	return true;
}

static bool
start_workers(struct gateway *gateway)
{
	const struct crew_options options = {
		.workers = gateway->config->workers,
		.cores = gateway->config->cores,
		.ports = gateway->wiring.ports,
		.pool = gateway->wiring.pool,
		.channels = gateway->channels,
		.taps = gateway->taps,
		.commons = gateway->commons,
		.capacity = gateway->config->capacity,
	};

	gateway->crew = crew_start(&options, &gateway->fault);
	return gateway->crew != NULL;
}

static bool
open_estate(struct gateway *gateway)
{
	gateway->estate = estate_open(&(struct estate_options){
		.config = gateway->config,
		.channels = gateway->channels,
		.commons = gateway->commons,
		.store = gateway->store,
		.journal = gateway->journal,
		.history = gateway->history,
	});
	return gateway->estate != NULL;
}

static bool
open_response(struct gateway *gateway)
{
	gateway->incidents = incidents_open(&(struct incidents_options){
		.gateway = gateway->config->name,
		.channels = gateway->channels,
		.workers = gateway->config->workers,
		.store = gateway->store,
		.journal = gateway->journal,
		.history = gateway->history,
		.estate = gateway->estate,
		.hooks = gateway->hooks,
		.vault = gateway->vault,
	});
	if (gateway->incidents == NULL)
		return false;
	vault_begin_ageing(gateway->vault);
	gateway->checks = checks_open(
		&(struct checks_options){gateway->store, gateway->journal, gateway->estate});
	return gateway->checks != NULL;
}

static bool
start_feed(struct gateway *gateway)
{
	const struct config_redis *redis = &gateway->config->redis;

	if (redis->host == NULL && redis->path == NULL)
		return true;
	gateway->feed = feed_start(gateway->config, gateway->journal);
	return gateway->feed != NULL;
}

static bool
start_pulse(struct gateway *gateway)
{
	gateway->pulse =
		pulse_start(gateway->estate, gateway->config->workers, gateway->config->state_dir);
	return gateway->pulse != NULL || fault_no_memory(&gateway->fault);
}

static bool
start_server(struct gateway *gateway)
{
	const struct services services = {
		.name = gateway->config->name,
		.state_dir = gateway->config->state_dir,
		.workers = gateway->config->workers,
		.ports = gateway->wiring.ports,
		.crew = gateway->crew,
		.estate = gateway->estate,
		.journal = gateway->journal,
		.history = gateway->history,
		.tokens = gateway->tokens,
		.signet = gateway->signet,
		.hooks = gateway->hooks,
		.vault = gateway->vault,
		.incidents = gateway->incidents,
		.checks = gateway->checks,
		.pulse = gateway->pulse,
		.feed = gateway->feed,
	};

	gateway->server = server_start(gateway->listener, &services, &gateway->fault);
	return gateway->server != NULL;
}

/* A failure that leaves the fault unset has said why already. */
static bool
start(struct gateway *gateway)
{
	gateway->config = config_load(gateway->config_path, CONFIG_FIRST_ERROR);
	if (gateway->config == NULL || !take_host(gateway) || !open_state(gateway) ||
	    !make_channels(gateway) || !open_vault(gateway) || !start_workers(gateway) ||
	    !open_estate(gateway) || !open_response(gateway))
		return false;
	/* The ports wait until here, or the sandboxes' frames would be strangers'. */
	crew_open(gateway->crew);
	return start_feed(gateway) && start_pulse(gateway) && start_server(gateway);
}

/* The hooks are read first, as nothing after them can be undone. */
static struct outcome
apply_config(struct gateway *gateway, struct config *config)
{
	struct fault fault = {0};

	if (!hooks_begin_reload(gateway->hooks, &fault))
		return outcome_refusal(MHD_HTTP_CONFLICT, NULL, "%s", fault.text);
	struct outcome outcome = estate_reload(gateway->estate, config);
	bool is_accepted = outcome_is_good(outcome) || estate_is_unconfirmed(outcome);

	hooks_end_reload(gateway->hooks, is_accepted);
	if (is_accepted)
		vault_set_bounds(gateway->vault, config->capture);
	return outcome;
}

static struct outcome
replace_config(struct gateway *gateway)
{
	struct config *config = config_load(gateway->config_path, CONFIG_FIRST_ERROR);

	if (config == NULL)
		return outcome_refusal(MHD_HTTP_BAD_REQUEST, NULL, "%s cannot be used",
				       gateway->config_path);
	const char *key = reload_fixed_key(gateway->config, config);
	struct outcome outcome = key == NULL
					 ? apply_config(gateway, config)
					 : outcome_refusal(MHD_HTTP_CONFLICT, key,
							   "changing `%s` takes a restart", key);

	lease_drop(&config->lease);
	return outcome;
}

static void
reload(struct gateway *gateway)
{
	struct outcome outcome = replace_config(gateway);
	const char *why = json_string_value(json_object_get(outcome.body, "error"));

	if (outcome_is_good(outcome))
		usage_say("reloaded");
	else if (estate_is_unconfirmed(outcome))
		usage_say("reload unconfirmed: %s", why);
	else
		usage_say("reload refused: %s; nothing has changed", why ? why : "out of memory");
	json_decref(outcome.body);
}

static void
serve(struct gateway *gateway)
{
	int signal;

	usage_say("ready");
	while (sigwait(&gateway->signals, &signal) == 0 && signal == SIGHUP)
		reload(gateway);
}

static void
give_up(int signal)
{
	static const char message[] = "sallyport: the stop did not finish in time\n";
	ssize_t written = write(STDERR_FILENO, message, sizeof(message) - 1);

	(void)signal;
	(void)written;
	_exit(EXIT_FAILURE);
}

/* Each part bounds its own waits, but a disk can hold a system call for ever. */
static void
stop(struct gateway *gateway)
{
	signal(SIGALRM, give_up);
	alarm(STOP_SECONDS);
	if (gateway->server != NULL)
		server_stop(gateway->server);
	listener_close(gateway->listener);
	if (gateway->pulse != NULL)
		pulse_stop(gateway->pulse);
	if (gateway->checks != NULL)
		checks_close(gateway->checks);
	if (gateway->incidents != NULL)
		incidents_close(gateway->incidents);
	if (gateway->estate != NULL && !estate_close(gateway->estate)) {
		usage_say("the workers did not stop in time, so some flows are unreported");
		audit_commit(gateway->journal);
		_exit(EXIT_FAILURE);
	}
	if (gateway->feed != NULL)
		feed_stop(gateway->feed);
	if (gateway->crew != NULL)
		crew_stop(gateway->crew);
	if (gateway->vault != NULL)
		vault_close(gateway->vault);
	if (gateway->hooks != NULL)
		hooks_stop(gateway->hooks);
}

static void
close_state(struct gateway *gateway)
{
	signet_close(gateway->signet);
	tokens_close(gateway->tokens);
	if (gateway->history != NULL)
		history_close(gateway->history);
	if (gateway->journal != NULL && !journal_close(gateway->journal))
		usage_say("the journal's last events could not be written");
	if (gateway->store != NULL)
		store_close(gateway->store);
}

static void
release(struct gateway *gateway)
{
	wiring_close(&gateway->wiring);
	for (uint32_t i = 0; i < WORKERS_MAX && gateway->channels[i] != NULL; i++)
		channel_destroy(gateway->channels[i]);
	for (uint32_t i = 0; i < WORKERS_MAX && gateway->taps[i] != NULL; i++)
		tap_destroy(gateway->taps[i]);
	if (gateway->commons != NULL)
		commons_destroy(gateway->commons);
	if (gateway->config != NULL)
		lease_drop(&gateway->config->lease);
}

/* Before any thread exists, so that all inherit it and serve() alone gets the signals. */
static void
block_signals(sigset_t *signals)
{
	sigemptyset(signals);
	sigaddset(signals, SIGHUP);
	sigaddset(signals, SIGINT);
	sigaddset(signals, SIGTERM);
	sigprocmask(SIG_BLOCK, signals, NULL);
	signal(SIGPIPE, SIG_IGN);
}

static int
execute(struct gateway *gateway)
{
	bool has_started = start(gateway);

	if (has_started)
		serve(gateway);
	stop(gateway);
	close_state(gateway);
	release(gateway);
	if (fault_is_set(&gateway->fault))
		usage_say("%s", gateway->fault.text);
	return has_started ? EXIT_SUCCESS : EXIT_BAD_INPUT;
}

int
command_run(int argc, char **argv)
{
	static struct gateway gateway;
	const struct usage usage = {
		.synopsis = "--config FILE",
		.about = "Forwards what the policies allow between the two ports. SIGHUP\n"
			 "reloads the file; SIGTERM and SIGINT reset open connections and stop.",
		.options = {{"config", "FILE", "the configuration", &gateway.config_path, true}},
	};
	int status;

	if (!usage_parse(&usage, argc, argv, &status))
		return status;
	block_signals(&gateway.signals);
	return execute(&gateway);
}
