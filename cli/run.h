/* The parts of `tarn run`. */
#pragma once

/* The path of the libtarn-malloc that came with this command, in a form that LD_PRELOAD accepts.
 * Fails if there is none. */
char *preload_path(void);

/* Warns if the program that execvp would find under `name` cannot have `library` preloaded. */
void program_check(const char *name, const char *library);
