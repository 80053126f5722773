/* TARN_OPTIONS as people type it, and the warnings word for word. */
#include "engine.h"

#include "runtime/options.h"

#include <signal.h>
#include <stdio.h>

#define UNTOUCHED ((size_t)12345)

/* Reads the options, and returns what that wrote to standard error. */
static const char *warnings_for(const char *format, const char *value) {
    static char said[8192], text[2 * OPTION_TEXT_SIZE];
    FILE *file = tmpfile();
    int standard_error = dup(STDERR_FILENO);
    snprintf(text, sizeof text, format, value);
    dup2(fileno(file), STDERR_FILENO);
    options_read(text);
    dup2(standard_error, STDERR_FILENO);
    close(standard_error);
    rewind(file);
    said[fread(said, 1, sizeof said - 1, file)] = 0;
    fclose(file);
    return said;
}

static size_t count_lines(const char *text) {
    size_t lines = 0;
    for (; *text; text++) lines += *text == '\n';
    return lines;
}

static void assert_warning(const char *said, const char *opening) {
    if (strncmp(said, opening, strlen(opening)) != 0) fail_msg("said: %s", said);
    assert_int_equal(count_lines(said), 1);
}

TEST(defaults) {
    assert_int_equal(options.limit, 0);
    assert_true(options.retain == RETAIN_AUTOMATIC && !options.purger);
    assert_int_equal(options.huge_pages, HUGE_PAGES_AUTOMATIC);
}

static void assert_sizes(size_t size, const char *const *texts) {
    for (; *texts; texts++) {
        options.retain = UNTOUCHED;
        assert_string_equal(warnings_for("retain=%s", *texts), "");
        if (options.retain != size) fail_msg("'%s' was read as %zu", *texts, options.retain);
    }
}
#define ASSERT_SIZES(size, ...) assert_sizes(size, (const char *[]){__VA_ARGS__, NULL})

TEST(sizes_as_people_type_them) {
    ASSERT_SIZES(0, "0", "0K", "0b", "000");
    ASSERT_SIZES(100, "100", "0100", "100B", "100 b");
    ASSERT_SIZES(64 * KIB, "65536", "64k", "64K", "64kB", "64KiB", "64Ki");
    ASSERT_SIZES(64 * MIB, "64M", "64m", "64MB", "64mb", "64Mb", "64MiB", "64mib", "64MIB", "64Mi",
                 "64 M", "64  MiB", " 64M ", "\t64M\r\n", "64.0M", "64.M", "65536K", "0.0625G");
    ASSERT_SIZES(512 * KIB, "0.5M", ".5M");
    ASSERT_SIZES(1536 * MIB, "1.5G", "1.5gb", "1.50 GiB");
#if SIZE_MAX > UINT32_MAX
    ASSERT_SIZES(2 * MIB * MIB, "2T", "2tb", "2TiB", "2048G");
#endif
}

TEST(what_is_no_size_is_named_and_ignored) {
    static const char *const texts[] = {
        "",       "M",         ".",
        "-1",     "-64M",      "64X",
        "64MM",   "64 M B",    "64iB",
        "6 4M",   "1e6",       "0x10",
        "1.2.3M", "nan",       "inf",
        "50%",    "lots",      "%s%n",
        "0.5",    "1.5",       "64M;x",
        "64M=1",  "64é",       "M64",
        "1_000",  "16777216T", "18446744073709551616",
    };
    options.retain = UNTOUCHED;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        char opening[200];
        snprintf(
            opening, sizeof opening,
            "tarn: TARN_OPTIONS: ignoring bad value '%s' for retain, which takes automatic, or "
            "a size such as 65536, 64K, 64MiB or 1.5gb\n",
            texts[i]);
        assert_warning(warnings_for("retain=%s", texts[i]), opening);
        assert_int_equal(options.retain, UNTOUCHED);
    }
}

TEST(a_limit_that_no_program_could_live_in_is_ignored) {
    assert_warning(warnings_for("limit=%s", "64"),
                   "tarn: TARN_OPTIONS: ignoring bad value '64' for limit, which takes ");
    assert_true(count_lines(warnings_for("limit=%s", "1,000,000")) > 0);
    assert_int_equal(options.limit, 0);
    assert_string_equal(warnings_for("%s", "limit=64M,limit=0"), "");
    assert_int_equal(options.limit, 0);
}

TEST(switches) {
    static const char *const on_off[] = {"=1",     "=0",   "=on", "=off", "=TRUE",
                                         "=False", "=yes", "=no", ""};
    for (size_t i = 0; i < COUNT_OF(on_off); i++) {
        assert_string_equal(warnings_for("purger%s", on_off[i]), "");
        assert_int_equal(options.purger, i % 2 == 0);
    }
    assert_warning(warnings_for("purger=%s", "2"),
                   "tarn: TARN_OPTIONS: ignoring bad value '2' for purger, which takes 1, 0, "
                   "on, off, true, false, yes or no\n");
    assert_true(options.purger);
}

TEST(an_unknown_name_is_named_and_the_rest_applies) {
    assert_warning(
        warnings_for("%s", "retain=1M,limt=64M,huge_pages=0"),
        "tarn: TARN_OPTIONS: ignoring unknown option 'limt'; the options are limit, retain, ");
    assert_true(options.retain == MIB && options.huge_pages == HUGE_PAGES_OFF && !options.limit);
    assert_int_equal(count_lines(warnings_for("%s", "lim=64M,limits=64M,=1,limit")), 4);
}

TEST(blanks_and_stray_commas_are_harmless_and_the_last_setting_wins) {
    assert_string_equal(warnings_for("%s", ""), "");
    assert_string_equal(warnings_for("%s", ",, limit = 8M ,\n retain=1M, ,limit=16M,"), "");
    assert_true(options.limit == 16 * MIB && options.retain == MIB);
}

TEST(a_backslash_keeps_a_comma_in_the_value) {
    assert_warning(warnings_for("%s", "retain=1\\,5G"),
                   "tarn: TARN_OPTIONS: ignoring bad value '1,5G' for retain");
    assert_warning(warnings_for("%s", "retain=1\\"),
                   "tarn: TARN_OPTIONS: ignoring bad value '1\\' for retain");
}

TEST(long_settings_get_one_short_warning) {
    char nines[OPTION_TEXT_SIZE + 1] = {0};
    memset(nines, '9', 1000);
    assert_warning(warnings_for("retain=%s", nines), "tarn: TARN_OPTIONS: ignoring bad value '999");
    memset(nines, '9', OPTION_TEXT_SIZE);
    assert_string_equal(
        warnings_for("retain=%s,purger", nines),
        "tarn: TARN_OPTIONS: ignoring bad value '9999999999999999999999999999999999999999...'"
        " for retain, which is longer than 4095 bytes\n");
    assert_true(options.retain == RETAIN_AUTOMATIC && options.purger);
}

static void count_objection(const char *cause, void *count) {
    assert_true(strlen(cause) > 0);
    ++*(int *)count;
}

static const struct options *parsed(const char *text, int objections) {
    static struct options copy;
    memcpy(&copy, &options, sizeof copy);
    int count = 0;
    bool sound = options_parse(&copy, text, count_objection, &count);
    if (count != objections || sound != !count) fail_msg("%d objections to: %s", count, text);
    return &copy;
}

TEST(a_copy_is_read_without_a_change_to_the_options) {
    assert_int_equal(parsed("limit=8M,retain=x,nothing", 2)->limit, 8 * MIB);
    assert_int_equal(options.limit, 0);
}

TEST(each_default_in_the_manual_is_accepted_and_is_the_default) {
    FILE *manual = fopen(MANUAL, "r");
    char line[1024], name[64], value[64], text[130];
    int rows = 0;
    while (fgets(line, sizeof line, manual)) {
        if (sscanf(line, "| `%63[a-z_]` | %63[^|]", name, value) != 2) continue;
        snprintf(text, sizeof text, "%s=%s", name, strtok(value, "`"));
        struct options copy = *parsed(text, 0);
        if (memcmp(&copy, &options, offsetof(struct options, profile) + 1) != 0)
            fail_msg("%s is not the default", text);
        rows++;
    }
    fclose(manual);
    assert_true(rows >= 16);
}

TEST(separators_quotes_and_capitals) {
    static const char *const texts[] = {
        "profile=p.json;limit=2G;stats",
        "profile=p.json; limit=2G; stats;",
        "profile=p.json limit=2G stats",
        "profile=p.json stats limit = 2 G",
        "profile=p.json:limit=2G:stats=1",
        "profile=p.json|stats|limit=2G",
        "profile=p.json&limit=2G&stats",
        "profile:p.json,limit:2G,stats:true",
        "profile: p.json\r\nlimit: 2G\r\nstats: yes\r\n",
        "# for the server\nprofile=p.json  # was x\nlimit=2G\n#retain=x\nstats\n",
        "--profile p.json --limit=2G --stats",
        "PROFILE=p.json,Limit=2g,STATS=ON",
        "profile=\"p.json\",limit=\"2G\",stats='1'",
        "profile = 'p.json' limit = '2G' stats",
        "\"profile=p.json,limit=2G,stats\"",
        "\"profile='p.json'\" \"limit=2G\" 'stats'",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct options copy = *parsed(texts[i], 0);
        if (strcmp(copy.profile, "p.json") != 0 || copy.limit != 2048 * MIB || !copy.stats)
            fail_msg("misread: %s", texts[i]);
    }
    assert_int_equal(parsed("huge-pages=never", 0)->huge_pages, HUGE_PAGES_OFF);
    assert_int_equal(parsed("huge_pages", 0)->huge_pages, HUGE_PAGES_ON);
}

TEST(a_slip_never_becomes_part_of_a_value) {
    assert_string_equal(parsed("profile=p.json;limt=2G", 1)->profile, "p.json");
    assert_string_equal(parsed("profile= limit=2G", 1)->profile, "");
    assert_string_equal(parsed("profile=\"p.json,stats", 1)->profile, "");
    assert_true(parsed("retain=1,5G", 1)->retain == RETAIN_AUTOMATIC);
}

TEST(names_of_files) {
    static const char *const pairs[][2] = {
        {"off", ""},
        {"0", ""},
        {"None", ""},
        {"./off", "./off"},
        {"my heap;1:2.json", "my heap;1:2.json"},
        {"/a debug/b stats.json", "/a debug/b stats.json"},
        {"run #1", "run #1"},
        {"it's", "it's"},
        {"'a,b stats'", "a,b stats"},
        {"a\\;limit=2G\\ ", "a;limit=2G "},
        {"C:\\temp\\p.json", "C:\\temp\\p.json"},
        {"C:\\\\temp", "C:\\temp"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        char text[100];
        snprintf(text, sizeof text, "profile=before,profile=%s", pairs[i][0]);
        assert_string_equal(parsed(text, 0)->profile, pairs[i][1]);
    }
    assert_string_equal(parsed("profile,profile=1,profile=on", 3)->profile, "");
}

TEST(signals_and_periods) {
    assert_int_equal(parsed("profile_signal=USR2", 0)->profile_signal, SIGUSR2);
    assert_int_equal(parsed("profile_signal=sigusr1", 0)->profile_signal, SIGUSR1);
    assert_int_equal(parsed("profile_signal=SIGRTMIN+2", 0)->profile_signal, SIGRTMIN + 2);
    assert_int_equal(parsed("profile_signal=RTMAX", 0)->profile_signal, SIGRTMAX);
    assert_int_equal(parsed("profile_signal=12", 0)->profile_signal, 12);
    assert_int_equal(parsed("profile_signal=KILL,profile_signal=RTMIN+99", 2)->profile_signal, 0);
    assert_int_equal(parsed("profile_every=30s", 0)->profile_every, 30);
    assert_int_equal(parsed("profile_every=5 min", 0)->profile_every, 300);
    assert_int_equal(parsed("profile_every=5ms,profile_every=999999h", 2)->profile_every, 0);
}

/* Each text has a block of its own size, so that a sanitizer sees a read past its end. */
TEST(any_text_is_read_to_its_end_and_no_further) {
    static const char *const pieces[] = {"profile", "limit", "stats", "=", ",",  ";", ":",
                                         " ",       "\\",    "\"",    "'", "2G", "-", "x"};
    unsigned seed = 1;
    for (int round = 0; round < 20000; round++) {
        char text[128] = "";
        for (int count = rand_r(&seed) % 12; count--;)
            strcat(text, pieces[(size_t)rand_r(&seed) % COUNT_OF(pieces)]);
        char *exact = strdup(text);
        struct options copy = options;
        int count = 0;
        bool sound = options_parse(&copy, exact, count_objection, &count);
        assert_true(sound == !count && strlen(copy.profile) <= strlen(text));
        free(exact);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        fresh_test(defaults),
        fresh_test(sizes_as_people_type_them),
        fresh_test(what_is_no_size_is_named_and_ignored),
        fresh_test(a_limit_that_no_program_could_live_in_is_ignored),
        fresh_test(switches),
        fresh_test(an_unknown_name_is_named_and_the_rest_applies),
        fresh_test(blanks_and_stray_commas_are_harmless_and_the_last_setting_wins),
        fresh_test(a_backslash_keeps_a_comma_in_the_value),
        fresh_test(long_settings_get_one_short_warning),
        fresh_test(a_copy_is_read_without_a_change_to_the_options),
        fresh_test(each_default_in_the_manual_is_accepted_and_is_the_default),
        fresh_test(separators_quotes_and_capitals),
        fresh_test(a_slip_never_becomes_part_of_a_value),
        fresh_test(names_of_files),
        fresh_test(signals_and_periods),
        fresh_test(any_text_is_read_to_its_end_and_no_further),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
