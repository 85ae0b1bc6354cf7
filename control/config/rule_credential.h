/*
 * Checks the credentials that rules name against those of the file. The API's policies outlive a
 * reload, so this is apart from reading them. One thread for each reader.
 */
#pragma once

#include "config/rule_list.h"
#include "policy/policy.h"

/* Whether the rule's host and one of the credential's have a name in common. */
bool rule_credential_covers(const struct credential *credential, const struct rule *rule);
/* Records an error for each entry that cannot use its credential. The list's `node` may be NULL. */
void rule_credential_check(struct reader *reader, const struct node *node,
			   const struct rule_list *list, const struct global_config *global);
