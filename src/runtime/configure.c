/* A change has three steps: the text is checked on a copy of the options; whatever may fail is
 * prepared, in ways that show nothing if a later part fails; and the copy is committed. */
#include "runtime/configure.h"

#include "base/failure.h"
#include "malloc/mode.h"
#include "os/message.h"
#include "runtime/background.h"
#include "runtime/hooks.h"

#include <stdio.h>
#include <string.h>
#include <tarn/malloc.h>

#define FOR_CLIENTS "limit, retain, huge_pages, purger, control, profile_sample"
#define FOR_PROGRAMS                                                                               \
    FOR_CLIENTS ", profile, profile_every, profile_signal, profile_keep, profile_peak"

/* Under background_lock. They are too large for the stack of a fiber. */
static struct options present, wanted;

#define refuse(error, cause, ...) (snprintf(cause, OPTION_CAUSE_SIZE, __VA_ARGS__), (error))

static void keep_first_cause(const char *cause, void *kept) {
    if (!*(char *)kept) snprintf(kept, OPTION_CAUSE_SIZE, "%s", cause);
}

/* tarn_set_limit and mallopt change two of the settings without the options. */
static int check(const char *text, enum configurer who, char *cause) {
    present = options;
    present.limit = load_relaxed(&page_settings.limit) * PAGE_BYTES;
    present.retain = load_relaxed(&page_settings.retain);
    wanted = present;
    if (!options_parse(&wanted, text, keep_first_cause, cause)) return EINVAL;

    const char *name = options_first_change(&present, &wanted, FOR_PROGRAMS);
    if (name)
        return refuse(EINVAL, cause, "%s cannot change while the program runs; these can: %s", name,
                      who == BY_CLIENT ? FOR_CLIENTS : FOR_PROGRAMS);
    if (who == BY_CLIENT && (name = options_first_change(&present, &wanted, FOR_CLIENTS)))
        return refuse(EPERM, cause,
                      "%s bears on the files that the process writes, so only the program itself "
                      "can change it",
                      name);
    size_t held = page_counts().held * PAGE_BYTES;
    if (who == BY_CLIENT && wanted.limit != present.limit && wanted.limit && wanted.limit <= held)
        return refuse(EINVAL, cause,
                      "the process holds %zu KiB, so that limit would fail its next allocations",
                      held / KIB);
    if (present.profile_signal && wanted.profile_signal != present.profile_signal)
        return refuse(EINVAL, cause, "profile_signal cannot change once it is set");
    if (!wanted.profile[0] && (wanted.profile_signal != present.profile_signal ||
                               (wanted.profile_every && !present.profile_every)))
        return refuse(EINVAL, cause, "profile_signal and profile_every need profile=FILE");
    return 0;
}

/* A thread that turns out not to be needed ends by itself. The signal's handler cannot be taken
 * back, so it comes last. */
static int prepare(char *cause) {
    if ((wanted.profile[0] || wanted.control) && !malloc_mode && !profile_prepare_sampling())
        return refuse(ENOMEM, cause, "no memory for the profiler");
    int error = wanted.control ? control_listen() : 0;
    if (error) return refuse(error, cause, "control: cannot listen: %s", strerror(error));
    if (background_is_needed(&wanted) && !background_ensure())
        return refuse(EAGAIN, cause, "the background thread could not start");
    if (wanted.profile[0] && wanted.profile_signal && !profile_catch_signal(wanted.profile_signal))
        return refuse(EINVAL, cause, "signal %d cannot ask for snapshots", wanted.profile_signal);
    return 0;
}

static void commit(void) {
    if (wanted.limit != present.limit) page_set_limit(wanted.limit);
    if (wanted.retain != present.retain) {
        options.retain = wanted.retain;
        page_settings.retain = wanted.retain;
    }
    store_relaxed(&page_settings.huge_pages, options.huge_pages = wanted.huge_pages);
    options.purger = wanted.purger;
    options.control = wanted.control;
    options.profile_sample = wanted.profile_sample;
    options.profile_every = wanted.profile_every;
    options.profile_signal = wanted.profile_signal;
    options.profile_keep = wanted.profile_keep;
    options.profile_peak = wanted.profile_peak;
    memcpy(options.profile, wanted.profile, sizeof options.profile);
    profile_start_sampling();
    if (strcmp(present.profile, wanted.profile) != 0) profile_name_files();
    background_wake();
}

int configure_apply(const char *text, enum configurer who, char cause[OPTION_CAUSE_SIZE]) {
    engine_ensure_started();
    *cause = 0;
    if (!text) return refuse(EINVAL, cause, "the options are a null pointer");
    os_forks_hold();
    lock_acquire(&background_lock);
    int error = check(text, who, cause);
    if (!error) error = prepare(cause);
    if (!error) commit();
    if (error && !options.control) control_close();
    lock_release(&background_lock);
    os_forks_release();
    return error;
}

int tarn_configure_quietly(const char *text, char *cause, size_t size) {
    char whole[OPTION_CAUSE_SIZE];
    int error = configure_apply(text, BY_PROGRAM, whole);
    if (cause) snprintf(cause, size, "%s", whole);
    return error ? fail_status(error) : 0;
}

int tarn_configure(const char *text) {
    char cause[OPTION_CAUSE_SIZE];
    int error = configure_apply(text, BY_PROGRAM, cause);
    if (error) message_print("tarn_configure: nothing changed: %s", cause);
    return error ? fail_status(error) : 0;
}
