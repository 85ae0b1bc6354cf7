/* Containment, release and lockdown. */
#include <inttypes.h>
#include <stdlib.h>

#include "io/clock.h"
#include "registry/change.h"
#include "registry/inspect.h"
#include "registry/saver.h"

/* Each holds a connection, and a slow disk must leave some for a lockdown. */
#define WAITERS_MAX 32

/* Whether all is stored. What is not waited for is left to the saver and the pump. */
static bool
await_disk(struct estate *estate, bool state_too)
{
	bool is_stored = false;

	if (atomic_fetch_add(&estate->disk_waiters, 1) < WAITERS_MAX) {
		is_stored = state_too && saver_cycle(estate, false) == SAVER_STORED;
		audit_commit(estate->journal);
	}
	atomic_fetch_sub(&estate->disk_waiters, 1);
	return is_stored;
}

/* Adds `stored` to `body`, which it takes. */
static struct outcome
store_and_answer(struct estate *estate, json_t *body)
{
	json_object_set_new(body, "stored", json_boolean(await_disk(estate, true)));
	return (struct outcome){200, body};
}

static struct outcome
give_up(struct estate *estate)
{
	await_disk(estate, false);
	return state_unconfirmed();
}

static void
audit_likeness(struct estate *estate, struct audit audit, const struct likeness *likeness)
{
	change_audit(estate, audit, likeness->tenant->id, likeness->standing.generation,
		     likeness->profile);
}

/* With `lock` held. */
static void
order_release(struct estate *estate, struct tenant *tenant, const struct audit *audit)
{
	estate->witness->releasing(estate->witness->context, tenant->standing.generation, audit);
	state_tell(estate, COMMAND_RELEASE, tenant->standing.generation);
	state_tell(estate, COMMAND_SYNC, 0);
	tenant_set_note(tenant, NULL);
	saver_queue(estate, tenant);
}

/* The same, as is the next. */
static void
send_containment(struct estate *estate, uint64_t generation, enum sandbox_cause cause,
		 const json_t *details)
{
	estate->witness->containing(estate->witness->context, generation, cause, details);
	courier_send(estate->courier,
		     (struct command){COMMAND_CONTAIN, .generation = generation, .cause = cause});
}

/* Returns the number of its last command. */
static uint64_t
order_containment(struct estate *estate, struct tenant *tenant, enum sandbox_cause cause,
		  const char *note, const json_t *details)
{
	send_containment(estate, tenant->standing.generation, cause, details);
	if (note != NULL && tenant->note == NULL) {
		tenant_set_note(tenant, note);
		saver_queue(estate, tenant);
	}
	return state_tell(estate, COMMAND_SYNC, 0);
}

static json_t *
find_incident(struct estate *estate, uint64_t generation)
{
	return estate->witness->contained(estate->witness->context, generation);
}

bool
witness_contain(struct estate *estate, const struct audit *audit, const json_t *details)
{
	uint64_t last = 0;

	pthread_mutex_lock(&estate->lock);
	struct tenant *tenant = roll_find_generation(&estate->roll, audit->generation);

	if (tenant != NULL && tenant->removed_at == NEVER)
		last = order_containment(estate, tenant, CAUSE_DETECTOR, audit->note, details);
	pthread_mutex_unlock(&estate->lock);
	if (!courier_await(estate->courier, last, CANVASS_PATIENCE))
		return false;
	json_decref(find_incident(estate, audit->generation));
	return true;
}

static json_t *
show_contained(struct estate *estate, const struct likeness *likeness)
{
	json_t *body = likeness_sandbox(likeness);
	json_t *incident = find_incident(estate, likeness->standing.generation);

	if (incident != NULL)
		json_object_set_new(body, "incident", incident);
	return body;
}

/* The status is 0 if the sandbox had ended before the command reached it. */
static struct outcome
contain(struct estate *estate, struct audit audit, const char *id, uint64_t if_match,
	const json_t *details)
{
	struct tenant *tenant;
	struct outcome outcome = inspect_seek(estate, id, &tenant);
	struct likeness likeness = {0};

	if (tenant != NULL)
		outcome = state_match(tenant, if_match);
	if (tenant != NULL && outcome_is_good(outcome)) {
		order_containment(estate, tenant, CAUSE_OPERATOR, audit.note, details);
		likeness_take(&likeness, estate, tenant);
	}
	pthread_mutex_unlock(&estate->lock);
	if (likeness.tenant == NULL)
		return outcome;
	bool answered = likeness_refresh(estate, &likeness, 1, (struct survey){0});

	if (answered && !likeness.is_fresh) {
		outcome = (struct outcome){0, NULL};
	} else {
		audit_likeness(estate, audit, &likeness);
		outcome = answered ? store_and_answer(estate, show_contained(estate, &likeness))
				   : give_up(estate);
	}
	likeness_free(&likeness);
	return outcome;
}

/* The roll hears of a birth between writes to the disk, for which a containment must not wait. */
static uint64_t
contain_newborn(struct estate *estate, const char *id, uint64_t if_match, const json_t *details)
{
	uint64_t generation = inspect_newborn(estate, id);

	if (generation == 0 ||
	    (if_match != 0 && if_match != ESTATE_EXISTING && if_match != generation))
		return 0;
	pthread_mutex_lock(&estate->lock);
	send_containment(estate, generation, CAUSE_OPERATOR, details);
	state_tell(estate, COMMAND_SYNC, 0);
	pthread_mutex_unlock(&estate->lock);
	return generation;
}

struct outcome
estate_contain(struct estate *estate, const struct actor *actor, const char *id, const char *note,
	       uint64_t if_match)
{
	const struct audit audit = {actor, "sandbox.contain", .note = note};
	json_t *details = json_pack("{ss? ss?}", "note", note, "by", actor->token);
	uint64_t newborn = contain_newborn(estate, id, if_match, details);
	struct outcome outcome = contain(estate, audit, id, if_match, details);

	/* It had just ended, and its network may have made it anew. */
	if (outcome.status == 0)
		outcome = saver_cycle(estate, false) == SAVER_NO_ANSWER
				  ? state_no_answer()
				  : contain(estate, audit, id, if_match, details);
	json_decref(details);
	if (newborn != 0 && !outcome_is_good(outcome) && !estate_is_unconfirmed(outcome)) {
		json_decref(outcome.body);
		audit_write(estate->journal, &(struct audit){actor, audit.action, .sandbox = id,
							     .generation = newborn, .note = note});
		return state_unconfirmed();
	}
	return outcome.status != 0 ? outcome : state_no_sandbox(id);
}

/* `rule` is NULL for the policy's. */
static struct outcome
check_bytes(const struct standing_budget budgets[SIDE_COUNT], const struct limits *limits,
	    const char *rule)
{
	for (int side = 0; side < SIDE_COUNT; side++) {
		uint64_t limit =
			side == SIDE_SANDBOX ? limits->total_upload : limits->total_download;

		if (budgets[side].spent >= limit || budgets[side].wanted > limit)
			return outcome_refusal(
				409, NULL,
				"the %s budget of %s is still exhausted (%" PRIu64 " of %" PRIu64
				" bytes); raise it first",
				side == SIDE_SANDBOX ? "total_upload" : "total_download",
				rule ? rule : "its policy", budgets[side].spent, limit);
	}
	return STATE_GOOD;
}

static bool
check_account(const struct rule *rule, const struct standing_budget budgets[SIDE_COUNT],
	      void *context)
{
	struct outcome *outcome = context;

	*outcome = check_bytes(budgets, rule->limits, likeness_account_name(rule));
	return outcome_is_good(*outcome);
}

static struct outcome
check_budgets(const struct likeness *likeness)
{
	const struct limits *limits = &likeness->profile->policy->limits;

	if (after(likeness->standing.start, limits->runtime) <= clock_now())
		return outcome_refusal(
			409, NULL,
			"the runtime budget of its policy is still exhausted; raise it first");
	struct outcome outcome = check_bytes(likeness->standing.budgets, limits, NULL);

	if (outcome_is_good(outcome))
		likeness_each_account(likeness, check_account, &outcome);
	return outcome;
}

/* With `changing` held, so that the limits stay. One that is not contained is left as it is. */
static struct outcome
release(struct estate *estate, const struct audit *audit, const struct likeness *likeness,
	uint64_t if_match)
{
	bool is_contained = likeness->standing.contained_cause != CAUSE_NONE;

	pthread_mutex_lock(&estate->lock);
	struct outcome outcome = state_match(likeness->tenant, if_match);

	pthread_mutex_unlock(&estate->lock);
	if (outcome_is_good(outcome) && is_contained)
		outcome = check_budgets(likeness);
	if (outcome_is_good(outcome))
		outcome = change_probe_disk(estate);
	pthread_mutex_lock(&estate->lock);
	if (outcome_is_good(outcome) && is_contained && likeness->tenant->removed_at == NEVER)
		order_release(estate, likeness->tenant, audit);
	pthread_mutex_unlock(&estate->lock);
	return outcome;
}

static struct outcome
show_released(struct estate *estate, struct likeness *likeness)
{
	free(likeness->note);
	likeness->note = NULL;
	likeness->is_fresh = false;
	if (!likeness_refresh(estate, likeness, 1, (struct survey){0}))
		return give_up(estate);
	/* If its ttl has passed, it has ended with its containment, and did not answer. */
	if (!likeness->is_fresh)
		likeness->standing.contained_cause = CAUSE_NONE;
	estate->witness->await(estate->witness->context);
	return store_and_answer(estate, likeness_sandbox(likeness));
}

struct outcome
estate_release(struct estate *estate, const struct actor *actor, const char *id, const char *note,
	       uint64_t if_match)
{
	const struct audit audit = {actor, "sandbox.release", .note = note};
	struct likeness likeness;

	if (!state_lock(&estate->changing))
		return state_no_answer();
	struct outcome outcome =
		inspect_sandbox(estate, id, (struct survey){.parts = PART_TALLIES}, &likeness);

	if (outcome_is_good(outcome))
		outcome = release(estate, &audit, &likeness, if_match);
	if (outcome_is_good(outcome))
		audit_likeness(estate, audit, &likeness);
	pthread_mutex_unlock(&estate->changing);
	if (outcome_is_good(outcome))
		outcome = show_released(estate, &likeness);
	likeness_free(&likeness);
	return outcome;
}

/* With `lock` held. */
static json_t *
show_lockdown(const struct lockdown *lockdown)
{
	return json_pack("{sb so so}", "lockdown", lockdown->is_on, "since",
			 likeness_time(lockdown->since, 0), "note", json_copy(lockdown->note));
}

static void
turn(struct lockdown *lockdown, bool on, const char *note)
{
	if (on != lockdown->is_on)
		lockdown->since = on ? clock_read(CLOCK_REALTIME) : NEVER;
	if (on != lockdown->is_on || (on && note != NULL)) {
		json_decref(lockdown->note);
		lockdown->note = on && note != NULL ? json_string(note) : NULL;
		if (lockdown->note == NULL)
			lockdown->note = json_null();
	}
	lockdown->is_on = on;
	lockdown->changes++;
}

struct outcome
estate_set_lockdown(struct estate *estate, const struct actor *actor, bool on, const char *note)
{
	struct outcome outcome = on ? STATE_GOOD : change_probe_disk(estate);

	if (!outcome_is_good(outcome))
		return outcome;
	pthread_mutex_lock(&estate->lock);
	state_tell(estate, on ? COMMAND_LOCKDOWN : COMMAND_LIFT_LOCKDOWN, 0);
	uint64_t last = state_tell(estate, COMMAND_SYNC, 0);

	turn(&estate->lockdown, on, note);
	json_t *body = show_lockdown(&estate->lockdown);

	pthread_mutex_unlock(&estate->lock);
	bool is_in_force = courier_await(estate->courier, last, CANVASS_PATIENCE);

	audit_write(estate->journal,
		    &(struct audit){actor, on ? "lockdown.start" : "lockdown.lift", .note = note});
	if (is_in_force)
		return store_and_answer(estate, body);
	json_decref(body);
	return give_up(estate);
}

struct outcome
estate_get_lockdown(struct estate *estate)
{
	pthread_mutex_lock(&estate->lock);
	json_t *body = show_lockdown(&estate->lockdown);

	json_object_set_new(
		body, "stored",
		json_boolean(estate->lockdown.saved_changes == estate->lockdown.changes));
	pthread_mutex_unlock(&estate->lock);
	return (struct outcome){200, body};
}
