#include "capture/vault.h"

struct vault {
	int unused;
};

struct vault *
vault_open(const struct vault_options *options)
{
	static struct vault vault;
	(void)options;
	return &vault;
}
void
vault_close(struct vault *vault)
{
	(void)vault;
}
void
vault_set_bounds(struct vault *vault, struct config_capture bounds)
{
	(void)vault, (void)bounds;
}
void
vault_keep(struct vault *vault, uint64_t generation)
{
	(void)vault, (void)generation;
}
void
vault_let_go(struct vault *vault, uint64_t generation)
{
	(void)vault, (void)generation;
}
void
vault_begin_ageing(struct vault *vault)
{
	(void)vault;
}
