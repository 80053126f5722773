/* The subcommands. Each gets the arguments from its own name on, and returns the exit status. */
#pragma once

#include <getopt.h>
#include <stdbool.h>

int run_command(int count, char **arguments);
int report_command(int count, char **arguments);
int top_command(int count, char **arguments);
int snapshot_command(int count, char **arguments);
int metrics_command(int count, char **arguments);
int trim_command(int count, char **arguments);
int set_command(int count, char **arguments);

/* getopt_long for a subcommand: answers --help ('h'), and fails on an option that is unknown or
 * lacks its value. With `stop_at_operand`, the first operand ends the options. */
int next_option(int count, char **arguments, const struct option *options, bool stop_at_operand);

/* The value of the option that next_option has just returned. These fail on a bad one. */
int positive_value(const char *flag);
const char *folder_value(const char *flag);
