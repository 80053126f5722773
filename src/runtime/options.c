/* Reads the options. A backslash makes the next character, a comma for one, part of the value. */
#include "runtime/options.h"

#include "os/message.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

struct options options = {.retain = RETAIN_AUTOMATIC,
                          .huge_pages = true,
                          .watch = true,
                          .quarantine = 4 * MIB,
                          .leaks = LEAKS_OWN};

/* Each reader leaves `target` alone unless it accepts all of `text`. */

static bool read_switch(const char *text, void *target) {
    static const char *const words[] = {"0", "1", "off", "on", "false", "true", "no", "yes"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i]) != 0) continue;
        *(bool *)target = i % 2;
        return true;
    }
    return false;
}

/* 65536, 64K, 64KiB, 64 kb or 1.5G. Every unit is a power of 1024. Not by strtod, which follows
 * the locale and accepts "nan". */
static bool read_size(const char *text, void *target) {
    static const char units[] = "kmgt";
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

/* Under a smaller limit nothing could be allocated, as after a slip such as limit=1,000,000. */
static bool read_limit(const char *text, void *target) {
    size_t size;
    if (!read_size(text, &size) || (size && size < MIB)) return false;
    *(size_t *)target = size;
    return true;
}

static bool read_count(const char *text, void *target) {
    size_t digits = strspn(text, "0123456789");
    if (!digits || digits > 9 || text[digits]) return false;
    int value = 0;
    while (*text) value = value * 10 + (*text++ - '0');
    *(int *)target = value;
    return true;
}

/* `target` has room for any option's text. */
static bool read_path(const char *text, void *target) {
    if (*text) memcpy(target, text, strlen(text) + 1);
    return *text;
}

static bool read_serial(const char *text, void *target) {
    size_t digits = strspn(text, "0123456789");
    if (!digits || digits > 16 || text[digits]) return false;
    uint64_t value = 0;
    for (; *text; text++) value = value * 10 + (uint64_t)(*text - '0');
    *(uint64_t *)target = value;
    return true;
}

static bool read_status(const char *text, void *target) {
    uint64_t value;
    if (!read_serial(text, &value) || value > 255) return false;
    *(int *)target = (int)value;
    return true;
}

static bool read_listing(const char *text, void *target) {
    bool own = strcasecmp(text, "own") == 0, on = own || strcasecmp(text, "all") == 0;
    if (!on && !read_switch(text, &on)) return false;
    *(enum leak_listing *)target = own ? LEAKS_OWN : on ? LEAKS_ALL : LEAKS_OFF;
    return true;
}

struct value_type {
    bool (*read)(const char *text, void *target);
    const char *valid;
};

static const struct value_type a_switch = {read_switch, "1, 0, on, off, true, false, yes or no"};
static const struct value_type a_limit = {read_limit,
                                          "0, or a size from 1M up, such as 64MiB or 1.5gb"};
static const struct value_type a_size = {read_size, "a size such as 65536, 64K, 64MiB or 1.5gb"};
static const struct value_type a_count = {read_count, "a whole number of up to nine digits"};
static const struct value_type a_path = {read_path, "the name of a file"};
static const struct value_type a_serial = {read_serial, "an allocation's number, in digits"};
static const struct value_type a_status = {read_status, "an exit status from 0 to 255"};
static const struct value_type a_listing = {read_listing, "own, all or off"};

static const struct option {
    const char *name;
    const struct value_type *type;
    void *target;
} table[] = {
    {"limit", &a_limit, &options.limit},
    {"retain", &a_size, &options.retain},
    {"huge_pages", &a_switch, &options.huge_pages},
    {"purger", &a_switch, &options.purger},
    {"watch", &a_switch, &options.watch},
    {"debug", &a_switch, &options.debug},
    {"guard_pages", &a_switch, &options.guard_pages},
    {"quarantine", &a_size, &options.quarantine},
    {"leaks", &a_listing, &options.leaks},
    {"leak_status", &a_status, &options.leak_status},
    {"break_at", &a_serial, &options.break_at},
    {"fail_at", &a_serial, &options.fail_at},
    {"stats", &a_switch, &options.stats},
    {"profile", &a_path, options.profile},
    {"profile_signal", &a_count, &options.profile_signal},
    {"profile_every", &a_count, &options.profile_every},
};

static void list_names(char *names, size_t size) {
    size_t length = 0;
    for (size_t i = 0; i < COUNT_OF(table) && length < size; i++)
        length +=
            (size_t)snprintf(names + length, size - length, "%s%s", i ? ", " : "", table[i].name);
}

static char *without_blanks(char *text) {
    text += strspn(text, " \t\n");
    for (char *end = text + strlen(text); end > text && strchr(" \t\r\n", end[-1]);) *--end = 0;
    return text;
}

/* A name alone turns a switch on. */
static void apply(char *setting) {
    char *equals = strchr(setting, '=');
    if (equals) *equals = 0;
    const char *name = without_blanks(setting), *value = equals ? without_blanks(equals + 1) : "";
    if (!*name && !equals) return;

    const struct option *option = table;
    while (option < table + COUNT_OF(table) && strcmp(name, option->name) != 0) option++;
    bool known = option < table + COUNT_OF(table);
    if (known && !equals && option->type == &a_switch) value = "1";
    if (known && option->type->read(value, option->target)) return;

    char names[512];
    list_names(names, sizeof names);
    if (known)
        message_print("TARN_OPTIONS: ignoring bad value '%.80s' for %s, which takes %s; "
                      "the options are %s",
                      value, name, option->type->valid, names);
    else
        message_print("TARN_OPTIONS: ignoring unknown option '%.80s'; the options are %s", name,
                      names);
}

void options_read(const char *text) {
    while (*text) {
        char setting[OPTION_TEXT_SIZE] = {0};
        size_t length = 0;
        for (; *text && *text != ','; text++, length++) {
            if (*text == '\\' && text[1]) text++;
            if (length < sizeof setting - 1) setting[length] = *text;
        }
        if (*text) text++;
        if (length < sizeof setting)
            apply(setting);
        else
            message_print("TARN_OPTIONS: ignoring '%.40s...', which is longer than %zu bytes",
                          setting, sizeof setting - 1);
    }
    options.debug |=
        options.guard_pages || options.leak_status || options.break_at || options.fail_at;
}
