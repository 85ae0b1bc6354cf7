/*
 * An entry {preset: NAME, ...} of a list: which options fit its preset, and the rules that it
 * stands for. `entry` holds those options, as rule_read() left them. One thread for each reader.
 */
#pragma once

#include "config/preset.h"

/*
 * Reads `repos` and `projects` into `entry`, names the budget that its rules share, and refuses
 * each option that the preset cannot use.
 */
void preset_entry_read(struct reader *reader, const struct node *node, const struct preset *preset,
		       struct rule *entry);
uint32_t preset_entry_rule_count(const struct preset *preset, const struct rule *entry);
/* The preset's rule of that index, with the entry's options. */
struct rule preset_entry_rule(const struct preset *preset, const struct rule *entry,
			      uint32_t index);
/* Whether a sandbox can send data through that rule to a place where a stranger reads it. */
bool preset_rule_takes_uploads(const struct preset *preset, const struct rule *rule);
