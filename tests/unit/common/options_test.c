#include "unit.h"

#include "common/options.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>

static struct mt_config config;
static char complaint[512];
static int complaints;

static void remember(const char *line, void *unused)
{
    (void)unused;
    g_strlcpy(complaint, line, sizeof complaint);
    complaints++;
}

static int parse(const char *text)
{
    complaints = 0;
    mt_options_parse(text, &config, remember, NULL);
    return complaints;
}

static int64_t size_of(const char *text)
{
    uint64_t bytes = 0;
    int rc = mt_parse_size((struct mt_span){text, strlen(text)}, &bytes);
    return rc < 0 ? rc : (int64_t)bytes;
}

static void defaults(void)
{
    CU_ASSERT_EQUAL(parse(NULL), 0);
    CU_ASSERT_STRING_EQUAL(config.out, "trace.bin");
    CU_ASSERT(config.mode == MT_MODE_AUTO && config.interval == 0 && !config.seeded);
    CU_ASSERT(config.depth == 256 && config.max_size == 1 << 30 && config.exitcode == 23);
    CU_ASSERT(config.mmap && !config.timing && !config.paused && !config.leaks && !config.report);
    CU_ASSERT(!config.signal && !config.suppressions[0] && !config.meta_count);
}

static void sizes(void)
{
    CU_ASSERT_EQUAL(size_of("4096"), 4096);
    CU_ASSERT_EQUAL(size_of("512k"), 512 << 10);
    CU_ASSERT_EQUAL(size_of(" 512 KB "), 512 << 10);
    CU_ASSERT_EQUAL(size_of("512kIb"), 512 << 10);
    CU_ASSERT_EQUAL(size_of("1.5M"), 3 << 19);
    CU_ASSERT_EQUAL(size_of("1.5"), -EINVAL);
    CU_ASSERT_EQUAL(size_of("-1"), -EINVAL);
    CU_ASSERT_EQUAL(size_of("k"), -EINVAL);
    CU_ASSERT_EQUAL(size_of("1x"), -EINVAL);
    CU_ASSERT_EQUAL(size_of("99999999999999999999"), -ERANGE);
    CU_ASSERT_EQUAL(size_of("99999999999T"), -ERANGE);
}

static void the_interval_follows_the_mode(void)
{
    parse("interval=4k");
    CU_ASSERT(config.mode == MT_MODE_BYTES && config.interval == 4096);
    parse("mode=bytes");
    CU_ASSERT_EQUAL(config.interval, 512 << 10);
    parse("mode=object");
    CU_ASSERT_EQUAL(config.interval, 1);
    parse("interval=10,mode=object");
    CU_ASSERT(config.mode == MT_MODE_OBJECT && config.interval == 10);
    parse("leaks=yes,interval=10");
    CU_ASSERT(config.mode == MT_MODE_EXACT && config.interval == 0);
}

static void values_as_users_type_them(void)
{
    CU_ASSERT_EQUAL(
        parse(" Timing : ON ,,mmap=False,paused,signal=SigUsr2,max-size=32m,out=C:Dir/A=b\\,c\r\n"), 0);
    CU_ASSERT(config.timing && !config.mmap && config.paused);
    CU_ASSERT(config.signal == SIGUSR2 && config.max_size == 32 << 20);
    CU_ASSERT_STRING_EQUAL(config.out, "C:Dir/A=b,c");
}

static void a_later_meta_key_replaces_an_earlier_one(void)
{
    CU_ASSERT_EQUAL(parse("meta.host=a,META.Zone = West 1 ,meta.HOST=b"), 0);
    CU_ASSERT_EQUAL(config.meta_count, 2);
    CU_ASSERT_STRING_EQUAL(config.meta[0].value, "b");
    CU_ASSERT_STRING_EQUAL(config.meta[1].key, "zone");
    CU_ASSERT_STRING_EQUAL(config.meta[1].value, "West 1");
}

static void a_bad_item_is_named_and_passed_over(void)
{
    CU_ASSERT_EQUAL(parse("depth=5000,seed=7"), 1);
    CU_ASSERT_STRING_EQUAL(complaint, "bad option 'depth=5000': depth takes a number from 1 to 4096");
    CU_ASSERT(config.depth == 256 && config.seeded && config.seed == 7);
    CU_ASSERT_EQUAL(parse("col\033our=red"), 1);
    CU_ASSERT(g_str_has_prefix(complaint, "bad option 'col?our=red': the keys are out, mode, "));
    CU_ASSERT_EQUAL(parse("signal=KILL,signal=11,out=,mode,interval=0,meta.=x,timing=2"), 7);
}

static void nothing_is_left_of_what_the_config_held(void)
{
    memset(&config, 'x', sizeof config);
    CU_ASSERT_EQUAL(parse("only=a,only=bc,meta.k=v"), 0);
    CU_ASSERT(memcmp(config.only.text, "a\0bc\0", 6) == 0 && !config.ignore.text[0]);
    CU_ASSERT(config.meta_count == 1 && strcmp(config.meta[0].value, "v") == 0 && !config.judge);
}

static void overlong_text_is_refused(void)
{
    g_autofree char *text = g_strnfill(MT_MAX_OPTIONS_BYTES + 1, ',');
    CU_ASSERT_EQUAL(parse(text), 1);
    CU_ASSERT_STRING_EQUAL(config.out, "trace.bin");
}

const CU_TestInfo unit_tests[] = {
    UNIT_TEST(defaults),
    UNIT_TEST(sizes),
    UNIT_TEST(the_interval_follows_the_mode),
    UNIT_TEST(values_as_users_type_them),
    UNIT_TEST(a_later_meta_key_replaces_an_earlier_one),
    UNIT_TEST(a_bad_item_is_named_and_passed_over),
    UNIT_TEST(nothing_is_left_of_what_the_config_held),
    UNIT_TEST(overlong_text_is_refused),
    CU_TEST_INFO_NULL,
};
