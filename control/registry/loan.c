#include "registry/loan.h"

#include "config/profiles.h"
#include "registry/state.h"

struct borrower {
	const char *policy;
	struct arena *arena;
	struct dictionary *sandboxes;
};

struct quest {
	const struct addr *addr;
	bool is_taken;
};

static void
give_back(void *lease)
{
	lease_drop(lease);
}

static void
borrow(struct arena *arena, struct lease *lease)
{
	lease_take(lease);
	arena_adopt(arena, lease, give_back);
}

static void
borrow_profile(void *tenant, void *context)
{
	const struct profile *profile = ((struct tenant *)tenant)->profile;
	struct borrower *borrower = context;

	if (profile->allow == NULL || strcmp(profile->policy->name, borrower->policy) != 0)
		return;
	borrow(borrower->arena, profile->lease);
	*dictionary_slot(borrower->sandboxes, profile->id) = profile;
}

struct loan
loan_take(struct estate *estate, const char *policy, struct arena *arena)
{
	struct borrower borrower = {policy, arena, dictionary_create(arena)};

	pthread_mutex_lock(&estate->lock);
	struct statute *statute = roll_find_statute(&estate->roll, policy);
	const struct loan loan = {
		.config = estate->config,
		.source = statute ? &statute->source
				  : dictionary_find(estate->config->policies.by_name, policy),
		.is_from_file = statute == NULL,
		.sandboxes = borrower.sandboxes,
	};

	borrow(arena, &estate->config->lease);
	if (statute != NULL)
		borrow(arena, &statute->lease);
	roll_each(&estate->roll, borrow_profile, &borrower);
	pthread_mutex_unlock(&estate->lock);
	return loan;
}

static void
try_tenant(void *tenant, void *context)
{
	const struct profile *profile = ((struct tenant *)tenant)->profile;
	struct quest *quest = context;

	quest->is_taken |= !profile->is_network && profiles_covers(profile, quest->addr);
}

bool
loan_is_taken(struct estate *estate, const struct addr *addr)
{
	struct quest quest = {.addr = addr};

	pthread_mutex_lock(&estate->lock);
	roll_each(&estate->roll, try_tenant, &quest);
	pthread_mutex_unlock(&estate->lock);
	return quest.is_taken;
}
