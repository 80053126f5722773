/* The table of options, and how a text is cut into settings. */
#include "runtime/options.h"

#include "os/message.h"
#include "os/process.h"
#include "runtime/option_types.h"

#include <stdio.h>
#include <string.h>

struct options options = {.retain = RETAIN_AUTOMATIC,
                          .watch = true,
                          .quarantine = 4 * MIB,
                          .leaks = LEAKS_LOST,
                          .profile_keep = 64,
                          .profile_peak = true};

/* An option has the name of its field. */
#define OPTION(field, type)                                                                        \
    { #field, &(type), offsetof(struct options, field), sizeof options.field }

static const struct option {
    const char *name;
    const struct option_type *type;
    size_t offset, size;
} table[] = {
    OPTION(limit, option_limit),           OPTION(retain, option_retention),
    OPTION(huge_pages, option_huge_pages), OPTION(purger, option_switch),
    OPTION(watch, option_switch),          OPTION(debug, option_switch),
    OPTION(guard_pages, option_switch),    OPTION(quarantine, option_size),
    OPTION(leaks, option_listing),         OPTION(leak_status, option_status),
    OPTION(break_at, option_serial),       OPTION(fail_at, option_serial),
    OPTION(stats, option_switch),          OPTION(profile, option_path),
    OPTION(profile_signal, option_signal), OPTION(profile_every, option_seconds),
    OPTION(profile_keep, option_count),    OPTION(profile_sample, option_gap),
    OPTION(profile_peak, option_switch),   OPTION(suppressions, option_input),
    OPTION(guard_sample, option_rate),     OPTION(control, option_switch),
};

/* Capitals and hyphens are as good as small letters and underscores, and --name as name. */
static const struct option *option_named(const char *name, size_t length) {
    while (length && *name == '-') name++, length--;
    for (const struct option *option = table; option < table + COUNT_OF(table); option++) {
        size_t same = 0;
        for (; same < length && option->name[same]; same++) {
            int letter = name[same] >= 'A' && name[same] <= 'Z' ? name[same] | 0x20 : name[same];
            if ((letter == '-' ? '_' : letter) != option->name[same]) break;
        }
        if (same == length && !option->name[same]) return option;
    }
    return NULL;
}

#define BLANKS " \t\r\n"
#define SEPARATORS ",;:|&" BLANKS
#define QUOTES "\"'"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

/* The text that is still to be read. */
struct text {
    const char *at, *end;
};

static bool starts_with(struct text text, const char *set) {
    return text.at < text.end && strchr(set, *text.at);
}

static struct text after(struct text text, const char *set) {
    while (starts_with(text, set)) text.at++;
    return text;
}

static struct text after_separators_and_comments(struct text text) {
    while (starts_with(text = after(text, SEPARATORS), "#"))
        while (text.at < text.end && *text.at != '\n') text.at++;
    return text;
}

/* A backslash before a letter or a digit is an ordinary character, as in C:\temp. */
static bool starts_with_escape(struct text text) {
    return text.end - text.at >= 2 && *text.at == '\\' && !strchr(LETTERS DIGITS, text.at[1]);
}

/* Whether a setting ends here. A comma ends it, unless it is inside a number such as 1,5G. The
 * other separators also occur in the names of files, so they count only if another setting follows
 * them, a comment, or nothing. */
static bool starts_with_boundary(struct text text) {
    if (text.at == text.end) return true;
    if (!starts_with(text, SEPARATORS)) return false;
    if (*text.at == ',') return !starts_with((struct text){text.at + 1, text.end}, DIGITS);
    struct text word = after(text, SEPARATORS);
    if (word.at == word.end || memchr(text.at, ',', (size_t)(word.at - text.at))) return true;
    if (*word.at == '#') return word.at[-1] == '\n' || starts_with(after(word, "#"), BLANKS);
    word = after(word, QUOTES);
    struct text rest = after(word, LETTERS "_-");
    if (rest.at > word.at && starts_with(after(rest, BLANKS), "=")) return true;
    return (rest.at == rest.end || starts_with(rest, SEPARATORS QUOTES)) &&
           option_named(word.at, (size_t)(rest.at - word.at));
}

/* If the text starts with a quotation, moves past it and returns what is inside. */
static bool take_quotation(struct text *text, struct text *inside) {
    if (!starts_with(*text, QUOTES)) return false;
    for (struct text rest = {text->at + 1, text->end}; rest.at < rest.end;
         rest.at += 1 + starts_with_escape(rest)) {
        if (*rest.at != *text->at || !starts_with_boundary((struct text){rest.at + 1, rest.end}))
            continue;
        *inside = (struct text){text->at + 1, rest.at};
        text->at = rest.at + 1;
        return true;
    }
    return false;
}

struct setting {
    struct text name;
    bool has_value, open_quote;
    size_t length; /* of the whole value, which may not fit */
    char value[OPTION_TEXT_SIZE];
};

static void take_character(struct text *text, struct setting *setting) {
    text->at += starts_with_escape(*text);
    if (setting->length < sizeof setting->value) setting->value[setting->length] = *text->at;
    setting->length++, text->at++;
}

/* name, name=value, name:value or name value. */
static void take_setting(struct text *text, struct setting *setting) {
    setting->name.at = text->at;
    while (text->at < text->end && !starts_with(*text, "=" SEPARATORS)) text->at++;
    setting->name.end = text->at;
    setting->length = 0;
    setting->open_quote = false;
    setting->has_value = !starts_with_boundary(*text) && !starts_with(*text, ",;|&");
    if (!setting->has_value) return;

    *text = after(*text, BLANKS);
    text->at += starts_with(*text, "=:");
    if (starts_with_boundary(*text)) return;
    *text = after(*text, BLANKS);
    struct text inside;
    if (take_quotation(text, &inside)) {
        while (inside.at < inside.end) take_character(&inside, setting);
        return;
    }
    setting->open_quote = starts_with(*text, QUOTES);
    while (!starts_with_boundary(*text)) take_character(text, setting);
}

struct reader {
    struct options *into;
    options_objection *object;
    void *context;
    bool sound;
};

static void apply(struct reader *reader, struct setting *setting) {
    size_t name_length = (size_t)(setting->name.end - setting->name.at);
    const struct option *option = option_named(setting->name.at, name_length);
    bool fits = setting->length < sizeof setting->value;
    setting->value[fits ? setting->length : sizeof setting->value - 1] = 0;
    const char *value = setting->value;
    if (option && !setting->has_value && option->type->alone) value = option->type->alone;
    if (option && fits && !setting->open_quote &&
        option->type->read(value, (char *)reader->into + option->offset))
        return;

    char cause[OPTION_CAUSE_SIZE];
    if (!option) {
        int length = snprintf(cause, sizeof cause, "unknown option '%.*s'; the options are",
                              name_length < 80 ? (int)name_length : 80, setting->name.at);
        for (size_t i = 0; i < COUNT_OF(table) && (size_t)length < sizeof cause; i++)
            length += snprintf(cause + length, sizeof cause - (size_t)length, "%s %s", i ? "," : "",
                               table[i].name);
    } else if (!fits) {
        snprintf(cause, sizeof cause, "bad value '%.40s...' for %s, which is longer than %zu bytes",
                 value, option->name, sizeof setting->value - 1);
    } else if (setting->open_quote) {
        snprintf(cause, sizeof cause, "bad value %.80s for %s, which lacks a closing quote", value,
                 option->name);
    } else {
        snprintf(cause, sizeof cause, "bad value '%.80s' for %s, which takes %s", value,
                 option->name, option->type->valid);
    }
    reader->sound = false;
    reader->object(cause, reader->context);
}

/* Quotes that no shell has removed, as in a file of variables, may surround several settings. */
static void read_settings(struct reader *reader, struct text text, struct setting *setting) {
    struct text quoted = {text.at, text.at};
    for (;;) {
        quoted = after_separators_and_comments(quoted);
        text = after_separators_and_comments(text);
        if (quoted.at < quoted.end)
            take_setting(&quoted, setting);
        else if (text.at == text.end)
            return;
        else if (take_quotation(&text, &quoted))
            continue;
        else
            take_setting(&text, setting);
        apply(reader, setting);
    }
}

bool options_parse(struct options *into, const char *text, options_objection *object,
                   void *context) {
    enum { LONGEST_TEXT = 4 * OPTION_TEXT_SIZE };
    size_t length = strnlen(text, LONGEST_TEXT + 1);
    if (length > LONGEST_TEXT) {
        object("a text that is longer than 16 KiB", context);
        return false;
    }
    struct reader reader = {into, object, context, true};
    struct setting setting;
    read_settings(&reader, (struct text){text, text + length}, &setting);
    return reader.sound;
}

static bool is_listed(const struct option *option, const char *names) {
    for (size_t length; (length = strcspn(names += strspn(names, ", "), ",")); names += length)
        if (option_named(names, length) == option) return true;
    return false;
}

const char *options_first_change(const struct options *from, const struct options *to,
                                 const char *except) {
    for (const struct option *option = table; option < table + COUNT_OF(table); option++)
        if (memcmp((const char *)from + option->offset, (const char *)to + option->offset,
                   option->size) != 0 &&
            !is_listed(option, except))
            return option->name;
    return NULL;
}

static void warn(const char *cause, void *source) {
    message_print("%s: ignoring %s", (const char *)source, cause);
}

void options_read(const char *text) {
    if (text) options_parse(&options, text, warn, "TARN_OPTIONS");
    options.debug |= options.guard_pages || options.leak_status || options.break_at ||
                     options.fail_at || options.suppressions[0];
}

void options_start(void) {
    const char *defaults = os_default_options();
    if (defaults) options_parse(&options, defaults, warn, "tarn_default_options");
    options_read(os_environment("TARN_OPTIONS"));
}
