#include "runtime/option_types.h"

#include "os/process.h"
#include "runtime/options.h"

#include <limits.h>
#include <string.h>
#include <strings.h>

static bool is_one_of(const char *text, const char *const *words) {
    while (*words && strcasecmp(text, *words) != 0) words++;
    return *words;
}
#define IS_ONE_OF(text, ...) is_one_of(text, (const char *const[]){__VA_ARGS__, NULL})

static bool says_on(const char *text) { return IS_ONE_OF(text, "1", "on", "true", "yes"); }
static bool says_automatic(const char *text) { return IS_ONE_OF(text, "automatic", "auto"); }

static bool says_none(const char *text) {
    return IS_ONE_OF(text, "0", "off", "false", "no", "none");
}

static bool read_switch(const char *text, void *target) {
    if (!says_on(text) && !says_none(text)) return false;
    *(bool *)target = says_on(text);
    return true;
}

const struct option_type option_switch = {read_switch, "1, 0, on, off, true, false, yes or no",
                                          "on"};

/* 65536, 64K, 64KiB, 64 kb or 1.5G. Every unit is a power of 1024. Not by strtod, which follows
 * the locale and accepts "nan". */
static bool read_size(const char *text, void *target) {
    static const char units[] = "kmgt";
    if (says_none(text)) text = "0";
    double value = 0, divisor = 1;
    size_t digits = 0;
    for (bool fraction = false;; text++) {
        if (*text == '.' && !fraction) {
            fraction = true;
            continue;
        }
        if (*text < '0' || *text > '9') break;
        value = value * 10 + (*text - '0');
        divisor *= fraction ? 10 : 1;
        digits++;
    }
    text += strspn(text, " ");
    const char *unit = *text ? strchr(units, *text | 0x20) : NULL;
    if (unit) {
        value *= (double)((uint64_t)1 << 10 * (unit - units + 1));
        text += (text[1] | 0x20) == 'i' ? 2 : 1;
    }
    if ((*text | 0x20) == 'b') text++;
    if (!digits || *text || (divisor > 1 && !unit) || !(value / divisor < (double)SIZE_MAX))
        return false;
    *(size_t *)target = (size_t)(value / divisor);
    return true;
}

const struct option_type option_size = {.read = read_size,
                                        .valid = "a size such as 65536, 64K, 64MiB or 1.5gb"};

/* Under a smaller limit nothing could be allocated, as after a slip such as limit=64. */
static bool read_limit(const char *text, void *target) {
    size_t size = 0;
    if (!IS_ONE_OF(text, "unlimited") && !read_size(text, &size)) return false;
    if (size && size < MIB) return false;
    *(size_t *)target = size;
    return true;
}

const struct option_type option_limit = {
    .read = read_limit, .valid = "none, or a size from 1M up, such as 64MiB or 1.5gb"};

/* The sampler's arithmetic takes eight times this to fit in 31 bits. */
static bool read_gap(const char *text, void *target) {
    size_t size = 0;
    if (!says_automatic(text) && (!read_size(text, &size) || !size || size > 128 * MIB))
        return false;
    *(size_t *)target = size;
    return true;
}

const struct option_type option_gap = {.read = read_gap,
                                       .valid = "automatic, or a size from 1 to 128M, such as 4K"};

static bool read_retention(const char *text, void *target) {
    if (!says_automatic(text)) return read_size(text, target);
    *(size_t *)target = RETAIN_AUTOMATIC;
    return true;
}

const struct option_type option_retention = {
    .read = read_retention, .valid = "automatic, or a size such as 65536, 64K, 64MiB or 1.5gb"};

static bool read_huge_pages(const char *text, void *target) {
    enum huge_pages *choice = target;
    if (says_automatic(text))
        *choice = HUGE_PAGES_AUTOMATIC;
    else if (says_on(text) || IS_ONE_OF(text, "always"))
        *choice = HUGE_PAGES_ON;
    else if (says_none(text) || IS_ONE_OF(text, "never"))
        *choice = HUGE_PAGES_OFF;
    else
        return false;
    return true;
}

const struct option_type option_huge_pages = {read_huge_pages, "automatic, on or off", "on"};

static bool read_listing(const char *text, void *target) {
    bool all = IS_ONE_OF(text, "all"), on = all || IS_ONE_OF(text, "lost", "own");
    if (!on && !read_switch(text, &on)) return false;
    *(enum leak_listing *)target = all ? LEAKS_ALL : on ? LEAKS_LOST : LEAKS_OFF;
    return true;
}

const struct option_type option_listing = {.read = read_listing, .valid = "lost, all or off"};

/* Returns what follows the digits, or NULL if there are none or more than 16. */
static const char *read_digits(const char *text, uint64_t *value) {
    if (says_none(text)) text = "0";
    size_t digits = strspn(text, "0123456789");
    if (!digits || digits > 16) return NULL;
    for (*value = 0; digits--; text++) *value = *value * 10 + (uint64_t)(*text - '0');
    return text;
}

static bool read_serial(const char *text, void *target) {
    uint64_t value;
    const char *rest = read_digits(text, &value);
    if (!rest || *rest) return false;
    *(uint64_t *)target = value;
    return true;
}

const struct option_type option_serial = {.read = read_serial,
                                          .valid = "none, or an allocation's number in digits"};

static bool read_status(const char *text, void *target) {
    uint64_t value;
    if (!read_serial(text, &value) || value > 255) return false;
    *(int *)target = (int)value;
    return true;
}

const struct option_type option_status = {.read = read_status,
                                          .valid = "none, or an exit status from 1 to 255"};

static bool read_count(const char *text, void *target) {
    uint64_t value = INT_MAX;
    if (!IS_ONE_OF(text, "all", "unlimited") && !read_serial(text, &value)) return false;
    if (!value || value > INT_MAX) return false;
    *(int *)target = (int)value;
    return true;
}

const struct option_type option_count = {.read = read_count,
                                         .valid = "all, or a whole number from 1 up"};

/* 1 is a rate here, and not a way to say yes. The greatest keeps gaps in bytes within 31 bits. */
static bool read_rate(const char *text, void *target) {
    enum { GREATEST = 1000000 };
    uint64_t value;
    bool number = read_serial(text, &value);
    if (number ? value > GREATEST : !says_on(text) && !says_automatic(text)) return false;
    *(int *)target = number ? (int)value : GUARD_AUTOMATIC;
    return true;
}

const struct option_type option_rate = {
    read_rate, "on, off, or a number from 1 to 1000000 for one block in so many", "on"};

static bool read_seconds(const char *text, void *target) {
    uint64_t count;
    const char *unit = read_digits(text, &count);
    if (!unit) return false;
    unit += strspn(unit, " ");
    uint64_t seconds = IS_ONE_OF(unit, "", "s", "sec") ? 1
                       : IS_ONE_OF(unit, "m", "min")   ? 60
                       : IS_ONE_OF(unit, "h")          ? 3600
                                                       : 0;
    if (!seconds || count > INT_MAX / seconds) return false;
    *(int *)target = (int)(count * seconds);
    return true;
}

const struct option_type option_seconds = {
    .read = read_seconds, .valid = "none, or a whole number of seconds, such as 30, 30s, 5m or 1h"};

static bool read_signal(const char *text, void *target) {
    int number = os_signal_named(text);
    if (!number) return read_status(text, target);
    *(int *)target = number;
    return true;
}

const struct option_type option_signal = {
    .read = read_signal, .valid = "none, or a signal that can be caught, such as USR2 or 12"};

/* Whoever writes profile=1 means a switch, and would never look for a file of that name. */
static bool read_path(const char *text, void *target) {
    if (!*text || says_on(text)) return false;
    if (says_none(text)) text = "";
    memcpy(target, text, strlen(text) + 1);
    return true;
}

const struct option_type option_path = {.read = read_path,
                                        .valid = "none, or the name of a file, such as heap.json"};
const struct option_type option_input = {.read = read_path, .valid = "none, or the name of a file"};
