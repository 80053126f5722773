/* TARN_OPTIONS as people type it, and the warnings word for word. */
#include "engine.h"

#include "runtime/options.h"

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

/* One line, in which the opening is followed by the names of the options. */
static void assert_warning(const char *said, const char *opening) {
    if (strncmp(said, opening, strlen(opening)) != 0) fail_msg("said: %s", said);
    assert_int_equal(count_lines(said), 1);
    assert_non_null(strstr(said, "; the options are limit, retain, huge_pages, purger"));
}

TEST(defaults) {
    assert_int_equal(options.limit, 0);
    assert_true(options.retain == RETAIN_AUTOMATIC && options.huge_pages && !options.purger);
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
        "0.5",    "1.5",       "64M;",
        "64M=1",  "64é",       "M64",
        "1_000",  "16777216T", "18446744073709551616",
    };
    options.retain = UNTOUCHED;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        char opening[200];
        snprintf(opening, sizeof opening,
                 "tarn: TARN_OPTIONS: ignoring bad value '%s' for retain, which takes a size such "
                 "as 65536, 64K, 64MiB or 1.5gb; ",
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
    assert_warning(warnings_for("huge_pages=%s", "2"),
                   "tarn: TARN_OPTIONS: ignoring bad value '2' for huge_pages, which takes 1, 0, "
                   "on, off, true, false, yes or no; ");
    assert_true(options.huge_pages);
}

TEST(an_unknown_name_is_named_and_the_rest_applies) {
    assert_warning(warnings_for("%s", "retain=1M,limt=64M,huge_pages=0"),
                   "tarn: TARN_OPTIONS: ignoring unknown option 'limt'; ");
    assert_true(options.retain == MIB && !options.huge_pages && !options.limit);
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
    assert_string_equal(warnings_for("retain=%s,purger", nines),
                        "tarn: TARN_OPTIONS: ignoring 'retain=999999999999999999999999999999999...'"
                        ", which is longer than 4095 bytes\n");
    assert_true(options.retain == RETAIN_AUTOMATIC && options.purger);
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
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
