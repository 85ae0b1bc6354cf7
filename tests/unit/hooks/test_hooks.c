/* With a real helper process. tests/api/test_hooks.py has the rest, through a gateway. */
#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "harness.h"
#include "hooks/hooks.h"
#include "util/loop.h"

static struct config *config;
static struct spawner spawner;
static struct hooks *hooks;
static char transcript[4 * KIB];
static char starts[4 * KIB]; /* the incident of each attempt, in order */
static sem_t ended;

static void
on_report(void *context, const struct hook_report *report)
{
	static const char *const words[] = {"pending", "running", "ok", "failed", "timeout"};
	size_t used = strlen(transcript);

	(void)context;
	if (report->hook == NULL) {
		sem_post(&ended);
		return;
	}
	snprintf(transcript + used, sizeof(transcript) - used, "%s %s %u%s; ", report->hook,
		 words[report->status], report->attempts, report->output);
	used = strlen(starts);
	if (report->status == HOOK_RUNNING)
		snprintf(starts + used, sizeof(starts) - used, "%s ", report->incident);
}

static void
start(const char *text)
{
	char path[] = "/tmp/sallyport-hooks-XXXXXX";
	int fd = mkstemp(path);
	struct error error = {0};

	dprintf(fd, "%s", text);
	close(fd);
	config = config_load(path, CONFIG_FIRST_ERROR);
	CU_ASSERT_PTR_NOT_NULL_FATAL(config);
	const struct spawner_options options = {path, config, .services = {&hook_spawn_service}};

	CU_ASSERT_FATAL(spawner_start(&spawner, &options, &error));
	hooks = hooks_start(&spawner, &error);
	unlink(path);
	CU_ASSERT_PTR_NOT_NULL_FATAL(hooks);
	transcript[0] = starts[0] = '\0';
	sem_init(&ended, 0, 0);
	CU_ASSERT_FATAL(loop_start(&error) && hooks_listen(hooks, on_report, NULL, &error));
}

/* Waits for that many jobs to end first. */
static void
stop_after(uint32_t jobs)
{
	struct timespec until = clock_deadline(30 * SECOND);

	for (; jobs > 0; jobs--)
		CU_ASSERT_EQUAL(sem_clockwait(&ended, CLOCK_MONOTONIC, &until), 0);
	hooks_unlisten(hooks);
	loop_stop();
	hooks_stop(hooks);
	spawner_stop(&spawner);
	CU_ASSERT(wait(NULL) < 0 && errno == ECHILD);
	ref_put(&config->ref);
}

static void
submit(const char *incident, const char *document)
{
	CU_ASSERT(hooks_submit(hooks, &(struct hook_job){incident, "tool", document, NULL, true}));
}

static const char *
run_job(const char *text, const struct hook_job *job)
{
	start(text);
	CU_ASSERT(hooks_submit(hooks, job));
	stop_after(1);
	return transcript;
}

TEST(reports_come_in_order_for_the_hooks_that_remain)
{
	const char *text = "hooks:\n"
			   "- {name: done, command: [cat]}\n"
			   "- {name: a, command: ['false'], retries: 1}\n"
			   "- {name: other, command: [cat], causes: [budget]}\n"
			   "- {name: b, command: [cat], causes: [budget, tool]}\n";
	const struct hook_job job = {"i-1", "tool", "{}", WORDS("done")};

	CU_ASSERT_STRING_EQUAL(run_job(text, &job),
			       "a pending 0; b pending 0; a running 1; a running 2; a failed 2; "
			       "b running 1; b ok 1{}\n; ");
}

TEST(a_job_without_hooks_still_has_its_last_report)
{
	const struct hook_job job = {"i-1", "tool", "{}", NULL};

	CU_ASSERT_STRING_EQUAL(run_job("hooks: []", &job), "");
}

TEST(a_document_larger_than_the_socket_holds_arrives_whole)
{
	static char document[2 * MIB];
	const struct hook_job job = {"i-1", "tool", memset(document, '"', 2 * MIB - 1), NULL};

	CU_ASSERT_STRING_EQUAL(run_job("hooks: [{name: a, command: [wc, -c]}]", &job),
			       "a pending 0; a running 1; a ok 12097152\n; ");
}

TEST(a_hook_runs_no_more_than_its_concurrency_in_order_of_arrival)
{
	start("hooks: [{name: a, command: [sleep, '0.05'], concurrency: 1}]");
	for (const char *const *incident = WORDS("x", "y", "z"); *incident != NULL; incident++)
		submit(*incident, "{}");
	stop_after(3);
	CU_ASSERT_STRING_EQUAL(starts, "x y z ");
	CU_ASSERT_PTR_NOT_NULL(
		strstr(transcript, "a ok 1; a running 1; a ok 1; a running 1; a ok"));
}

TEST(the_delay_before_a_retry_lets_another_incident_run)
{
	start("hooks: [{name: a, command: [sh, -c, 'sleep 0.2; grep -q good'], concurrency: 1,"
	      " retries: 1}]");
	submit("x", "bad");
	submit("y", "good");
	stop_after(2);
	CU_ASSERT_STRING_EQUAL(starts, "x y x ");
}

TEST(a_hook_that_is_full_of_hung_attempts_delays_no_other_hook)
{
	start("hooks: [{name: a, command: [sleep, '600'], concurrency: 1, timeout: 10m,"
	      " causes: [tool]}, {name: b, command: ['true']}]");
	submit("x", "{}");
	submit("y", "{}");
	CU_ASSERT(hooks_submit(hooks, &(struct hook_job){"z", "budget", "{}", NULL, true}));
	stop_after(1);
	CU_ASSERT_STRING_EQUAL(starts, "x z ");
}

TEST(a_helper_refuses_an_id_that_could_break_a_header)
{
	start("hooks: [{name: a, command: ['true']}]");
	submit("x\r\ny", "{}");
	stop_after(1); /* the report that the job was lost */
	CU_ASSERT_STRING_EQUAL(transcript, "");
}
