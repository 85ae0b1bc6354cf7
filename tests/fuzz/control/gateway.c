#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "control/gateway.h"
#include "engine/engine.h"
#include "target.h"
#include "util/loop.h"

#define IDLE_MICROSECONDS 100
#define FILE_TEXT                                                                               \
	"resolvers: [198.51.100.53]\n"                                                          \
	"capacity: {sandboxes: 64, flows: 2000, pins: 8192, held_bytes: 1MiB}\n"                \
	"policies:\n"                                                                           \
	"  file:\n"                                                                             \
	"    allow: [pkg.example.org, {host: git.example.org, paths: [/a/], methods: [GET]}]\n" \
	"    deny: [out.example.net]\n"                                                         \
	"    tools:\n"                                                                          \
	"      - search\n"                                                                      \
	"      - {name: deploy, approval: true}\n"                                              \
	"      - name: read\n"                                                                  \
	"        parameters: {path: {under: [/work]}, mode: {one_of: [r, w]},\n"                \
	"                     tag: {pattern: '[a-z]+'}, text: {free_text: true}}\n"             \
	"sandboxes: [{id: box, addresses: [192.0.2.10], policy: file}]\n"                       \
	"networks: [{name: lab, cidr: 198.18.0.0/24, policy: file}]\n"

static struct server server;
static struct config *config;
static struct spawner spawner;
static struct store *store;
static struct channel *channel;
static struct capture_ring *capture_ring;
static struct shared_state *shared;
static struct engine *engine;
static pthread_t worker;

static void *
run_worker(void *unused)
{
	while (!atomic_load(&server.is_stopping)) {
		if (!engine_tick(engine, clock_now()))
			usleep(IDLE_MICROSECONDS);
	}
	return unused;
}

/* No frame arrives, so the engine needs no I/O callbacks. */
static void
start_engine(void)
{
	channel = channel_create(MIB, NULL, NULL);
	capture_ring = capture_ring_create(MIB);
	shared = shared_create();
	engine = engine_create(&(struct engine_options){
		.capacity = config->capacity,
		.workers = 1,
		.durable = true,
		.channel = channel,
		.capture_ring = capture_ring,
		.shared = shared,
	});
	REQUIRE(engine != NULL && pthread_create(&worker, NULL, run_worker, NULL) == 0);
}

static void
open_state(struct services *services)
{
	static char journal[PATH_MAX];
	const char *folder = services->state_dir;

	snprintf(journal, sizeof(journal), "%s/journal", folder);
	mkdir(journal, 0700);
	REQUIRE((store = store_open(folder)) != NULL);
	services->journal = journal_open(&(struct journal_options){
		.folder = journal, .host = services->name, .max_size = 64 * MIB, .max_age = HOUR});
	REQUIRE(services->journal != NULL);
	services->event_search = event_search_open(services->journal, folder);
	services->tokens = tokens_open(store, folder);
	services->capture = capture_open(&(struct capture_options){
		.state_dir = folder,
		.limits = config->capture,
		.capture_rings = &capture_ring,
		.workers = 1,
		.journal = services->journal,
	});
	REQUIRE(services->event_search != NULL && services->tokens != NULL &&
		services->capture != NULL);
}

static void
open_services(struct services *services)
{
	services->registry = registry_open(&(struct registry_options){
		config, &channel, shared, store, services->journal, services->event_search});
	REQUIRE(services->registry != NULL);
	services->incidents = incidents_open(&(struct incidents_options){
		.gateway = services->name,
		.channels = &channel,
		.workers = 1,
		.store = store,
		.journal = services->journal,
		.event_search = services->event_search,
		.registry = services->registry,
		.hooks = services->hooks,
		.capture = services->capture,
	});
	services->checks = checks_open(&(struct checks_options){
		store, services->journal, services->registry, services->tokens});
	REQUIRE(services->incidents != NULL && services->checks != NULL);
}

static void
stop(void)
{
	const struct services *services = &server.services;

	checks_close(services->checks);
	incidents_close(services->incidents);
	REQUIRE(registry_close(services->registry));
	atomic_store(&server.is_stopping, true);
	pthread_join(worker, NULL);
	engine_destroy(engine);
	capture_close(services->capture);
	supervisor_destroy(services->supervisor);
	hooks_stop(services->hooks);
	spawner_stop(&spawner);
	loop_stop();
	tokens_close(services->tokens);
	event_search_close(services->event_search);
	REQUIRE(journal_close(services->journal));
	store_close(store);
	channel_destroy(channel);
	capture_ring_destroy(capture_ring);
	shared_destroy(shared);
	ref_put(&config->ref);
}

struct server *
gateway_get(void)
{
	struct services *services = &server.services;
	struct error error = {0};

	if (config != NULL)
		return &server;
	char text[sizeof(FILE_TEXT) + PATH_MAX];

	snprintf(text, sizeof(text), FILE_TEXT "state_dir: %s\n", target_folder());
	const char *path = target_file("gateway.yaml", span_of_text(text));

	REQUIRE((config = config_load(path, CONFIG_FIRST_ERROR)) != NULL);
	*services = (struct services){.name = "fuzz", .state_dir = target_folder(), .workers = 1};
	const struct spawner_options options = {path, config, .services = {&hook_spawn_service}};

	/* This root helper cannot start a proxy, so the handlers see one that is down. */
	REQUIRE(spawner_start(&spawner, &options, &error));
	REQUIRE((services->hooks = hooks_start(&spawner, &error)) != NULL);
	services->supervisor = supervisor_create(&spawner, 1);
	REQUIRE(loop_start(&error));
	start_engine();
	open_state(services);
	open_services(services);
	atexit(stop);
	return &server;
}
