/* `sandbox check` and `sandbox tool-call`, which exit 1 if the answer is no. Main thread. */
#pragma once

int checks_run_request(int argc, char **argv);
int checks_run_call(int argc, char **argv);
