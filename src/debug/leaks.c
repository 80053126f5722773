#include "debug/leaks.h"

#include "debug/quarantine.h"
#include "debug/report.h"
#include "debug/roots.h"
#include "debug/suppressions.h"
#include "meta/metadata.h"
#include "os/message.h"
#include "runtime/options.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* In the order of the list. */
enum fate { FATE_DIRECT, FATE_INDIRECT, FATE_REACHABLE };

struct amount {
    size_t bytes, blocks;
};

/* The blocks of one call stack, owner and fate. */
struct site {
    struct amount amount;
    uint64_t first_serial;
    uint32_t trace, owner;
    enum fate fate;
};

struct listing {
    uint64_t since;
    const void *own_stack; /* at exit, and otherwise NULL */
    bool only_lost;
    struct report *report;
    struct census *census;
    struct amount listed, reachable; /* the second is what is not listed */
};

#define EACH_ENTRY(entry, census)                                                                  \
    for (struct entry * (entry) = (census)->entries;                                               \
         (entry) < (census)->entries + (census)->count; (entry)++)

static void add_amount(struct amount *sum, struct amount more) {
    sum->bytes += more.bytes;
    sum->blocks += more.blocks;
}

static struct amount amount_of(const struct entry *entry) {
    return (struct amount){entry->size, 1};
}

static int take_census(struct listing *listing) {
    const struct module *modules = report_modules(listing->report);
    int error;
    if (listing->own_stack) {
        error = roots_mark_reached(&listing->census, modules, listing->since, listing->own_stack);
    } else {
        quarantine_each_lock(lock_acquire);
        error = census_take(&listing->census);
        quarantine_each_lock(lock_release);
    }
    if (!error && !listing->only_lost) roots_mark_kept(listing->census, modules);
    return error;
}

static void choose_blocks(struct listing *listing) {
    quarantine_each_lock(lock_acquire);
    EACH_ENTRY(entry, listing->census) {
        bool counts = entry->serial > listing->since && census_still_live(entry);
        bool innocent = entry->marks & (listing->only_lost ? MARK_REACHED : MARK_KEPT);
        if (!counts || innocent) entry->marks |= MARK_UNLISTED;
        if (counts && innocent) add_amount(&listing->reachable, amount_of(entry));
    }
    quarantine_each_lock(lock_release);
    EACH_ENTRY(entry, listing->census)
    if (!(entry->marks & MARK_UNLISTED)) report_expect(listing->report, entry->trace);
}

/* As in LeakSanitizer, a suppressed leak hides those that it points to. */
static void suppress(struct listing *listing) {
    struct census *census = listing->census;
    EACH_ENTRY(entry, census)
    if (!(entry->marks & MARK_UNLISTED))
        entry->suppression = report_match(listing->report, entry->trace, suppression_for);
    quarantine_each_lock(lock_acquire);
    EACH_ENTRY(entry, census) {
        if (!entry->suppression) continue;
        bool lost = listing->own_stack && !(entry->marks & MARK_REACHED);
        census->rule = (struct rule){.mark = MARK_SUPPRESSED,
                                     .excluded = lost ? MARK_UNLISTED | MARK_REACHED : 0,
                                     .suppression = entry->suppression,
                                     .spreads = lost};
        census_mark(census, entry);
        census_spread(census);
    }
    quarantine_each_lock(lock_release);
}

/* A block that points to itself is not indirect for that, but each block of a ring is. */
static void mark_indirect(struct census *census) {
    census->rule = (struct rule){.mark = MARK_INDIRECT, .excluded = MARK_REACHED};
    quarantine_each_lock(lock_acquire);
    EACH_ENTRY(entry, census) {
        uint32_t marks = entry->marks;
        if (marks & (MARK_REACHED | MARK_UNLISTED | MARK_SUPPRESSED)) continue;
        census_scan_block(census, entry);
        entry->marks = marks;
    }
    quarantine_each_lock(lock_release);
}

static int order(uint64_t a, uint64_t b) { return (a > b) - (a < b); }

static int compare_places(const struct site *first, const struct site *second) {
    if (first->fate != second->fate) return order(first->fate, second->fate);
    return first->trace != second->trace ? order(first->trace, second->trace)
                                         : order(first->owner, second->owner);
}

static int by_place(const void *a, const void *b) {
    const struct site *first = a, *second = b;
    int result = compare_places(first, second);
    return result ? result : order(first->first_serial, second->first_serial);
}

static int as_listed(const void *a, const void *b) {
    const struct site *first = a, *second = b;
    if (first->fate != second->fate) return order(first->fate, second->fate);
    int result = order(second->amount.bytes, first->amount.bytes);
    return result ? result : order(first->first_serial, second->first_serial);
}

static enum fate fate_of(const struct entry *entry) {
    if (entry->marks & MARK_REACHED) return FATE_REACHABLE;
    return entry->marks & MARK_INDIRECT ? FATE_INDIRECT : FATE_DIRECT;
}

/* `sites` has room for every block. Returns how many are left. */
static size_t group(struct listing *listing, struct site *sites) {
    size_t blocks = 0, count = 0;
    EACH_ENTRY(entry, listing->census)
    if (!(entry->marks & (MARK_UNLISTED | MARK_SUPPRESSED)))
        sites[blocks++] = (struct site){amount_of(entry), entry->serial, entry->trace, entry->owner,
                                        fate_of(entry)};
    qsort(sites, blocks, sizeof *sites, by_place);
    for (size_t i = 0; i < blocks; i++) {
        add_amount(&listing->listed, sites[i].amount);
        if (count && compare_places(&sites[count - 1], &sites[i]) == 0)
            add_amount(&sites[count - 1].amount, sites[i].amount);
        else
            sites[count++] = sites[i];
    }
    qsort(sites, count, sizeof *sites, as_listed);
    return count;
}

static void print_amount(struct report *report, const char *before, struct amount amount) {
    report_print(report, "%s%zu byte%s in %zu block%s", before, amount.bytes,
                 amount.bytes == 1 ? "" : "s", amount.blocks, amount.blocks == 1 ? "" : "s");
}

static void print_heading(const struct listing *listing, const char *title, struct amount amount,
                          const char *verdict) {
    print_amount(listing->report, title, amount);
    report_print(listing->report, "%s %s %s\n", verdict,
                 listing->own_stack ? "at the exit of" : "in",
                 report_modules(listing->report)->facts.path);
}

static void print_site(const struct listing *listing, const struct site *site) {
    static const char *const fates[] = {[FATE_DIRECT] = ", a direct leak,",
                                        [FATE_INDIRECT] = ", an indirect leak,",
                                        [FATE_REACHABLE] = ", still reachable,"};
    struct report *report = listing->report;
    const char *note = trace_of(site->trace)->note;
    print_amount(report, "  ", site->amount);
    if (site->owner) report_print(report, " of %s", trace_of(site->owner)->note);
    report_print(report, " (%snumber %" PRIu64 ")%s allocated at%s%s:\n",
                 site->amount.blocks > 1 ? "the first is " : "", site->first_serial,
                 listing->own_stack ? fates[site->fate] : "", note ? " " : "", note ? note : "");
    report_print_frames(report, site->trace);
}

static int print_sites(struct listing *listing) {
    size_t bytes = (listing->census->count + 1) * sizeof(struct site);
    struct site *sites = metadata_allocate(bytes, METADATA_SHARED);
    if (!sites) return ENOMEM;
    size_t count = group(listing, sites);
    if (count)
        print_heading(listing, "tarn: leaks: ", listing->listed,
                      listing->only_lost ? " lost" : " still allocated");
    for (size_t i = 0; i < count; i++) print_site(listing, &sites[i]);
    if (count && listing->only_lost && listing->reachable.blocks) {
        print_amount(listing->report,
                     "  not listed, because still reachable: ", listing->reachable);
        report_print(listing->report, "\n");
    }
    metadata_free(sites, bytes);
    return 0;
}

static int print_suppressed(const struct listing *listing) {
    size_t bytes = (suppressions_count() + 1) * sizeof(struct amount);
    struct amount *hidden = metadata_allocate(bytes, METADATA_SHARED), total = {0};
    if (!hidden) return ENOMEM;
    EACH_ENTRY(entry, listing->census) {
        if (!(entry->marks & MARK_SUPPRESSED)) continue;
        add_amount(&hidden[entry->suppression], amount_of(entry));
        add_amount(&total, amount_of(entry));
    }
    if (total.blocks) print_heading(listing, "tarn: suppressed: ", total, "");
    for (uint32_t number = 1; number <= suppressions_count(); number++) {
        if (!hidden[number].blocks) continue;
        print_amount(listing->report, "  ", hidden[number]);
        report_print(listing->report, " by leak:%s\n", suppression_pattern(number));
    }
    metadata_free(hidden, bytes);
    return 0;
}

static int write_list(struct listing *listing) {
    int error = take_census(listing);
    if (error) return error;
    choose_blocks(listing);
    if (suppressions_count()) suppress(listing);
    if (listing->own_stack) mark_indirect(listing->census);
    error = print_sites(listing);
    return error ? error : print_suppressed(listing);
}

static size_t list(struct listing listing) {
    listing.report = report_begin();
    int error = listing.report ? write_list(&listing) : ENOMEM;
    if (listing.census) census_release(listing.census);
    if (listing.report) {
        report_write(listing.report, !listing.own_stack);
        report_end(listing.report);
    }
    if (error)
        message_print("cannot look for leaks: %s",
                      error == ENOENT ? "/proc is not mounted" : strerror(error));
    return error ? SIZE_MAX : listing.listed.blocks;
}

size_t leaks_list_live(uint64_t since) { return list((struct listing){.since = since}); }

size_t leaks_list_at_exit(uint64_t since, const void *own_stack) {
    return list((struct listing){
        .since = since, .own_stack = own_stack, .only_lost = options.leaks == LEAKS_LOST});
}
