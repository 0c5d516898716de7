/* test_names.c: names the test of each row that no scope names. GoogleTest is linked statically, so it is
 * known by its frames; a leak outside any test goes by its program's name. */
#include "model/profile_builder.h"

#include "model/interpreted_tests.h"
#include "symbols/elf_file.h"

/* TEST(Suite, Name) and similar macros define the class Suite_Name_Test. Its body, constructor and destructor
 * count, and so do its factory and the lambdas in its body, even as another function's template arguments. */
#define TEST_CLASS                                                   \
    "\\b(?|(\\w+_\\w+)_Test(?:<.*>)?::(?:TestBody\\b|~?\\1_Test\\b)" \
    "|TestFactory(?:Impl)?<(?:[\\w ()]+::)*(\\w+_\\w+)_Test\\b.*::CreateTest\\b)"
#define TYPED_PATTERN "\\bgtest_suite_(\\w+)_::(\\w+)<.*>::TestBody\\b"
#define FIXTURE_METHOD "(\\w+)(?:<.*>)?::((?:SetUp|TearDown)(?:TestSuite|TestCase)?)(?:\\(|$)"

struct namer {
    GStringChunk *strings;
    GRegex *test_class, *typed_pattern, *fixture_method;
    GHashTable *known; /* by function, which is interned */
};

static bool has_constant(const Elf_Data *constants, const char *text)
{
    return memmem(constants->d_buf, constants->d_size, text, strlen(text) + 1);
}

/* Newer compilers build the suite's name in code. The test's is then the longest ending that the program
 * holds, provided that it is a string of its own there. */
static char *split_before_longest_constant(char *name, const Elf_Data *constants)
{
    char *at = strchr(name + 1, '_');
    while (at && !(at[1] && has_constant(constants, at + 1)))
        at = strchr(at + 1, '_');
    if (!at)
        return NULL;
    *at = '\0';
    bool is_whole = memmem(constants->d_buf, constants->d_size, at, strlen(at + 1) + 2);
    *at = '_';
    return is_whole ? at : NULL;
}

static const Elf_Data *constants_in(Elf *elf)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_PROGBITS &&
            g_str_equal(mt_elf_section_name(elf, &header), ".rodata"))
            return elf_rawdata(section, NULL);
    return NULL;
}

/* Turns Suite_Name into Suite.Name. Of several underscores, the one is right that leaves two strings which
 * the program holds. If that does not decide it, the name stays as it is. */
static void split_name(char *name, const struct mt_module *module)
{
    char *split = strchr(name, '_');
    if (split == strrchr(name, '_')) {
        *split = '.';
        return;
    }
    struct stat status;
    Elf *elf = module ? mt_elf_open(module->identity.path, &status) : NULL;
    const Elf_Data *constants =
        elf && mt_elf_has_build_id(elf, module->identity.build_id) ? constants_in(elf) : NULL;
    unsigned fits = 0;
    for (char *at = split; constants && constants->d_buf && at; at = strchr(at + 1, '_')) {
        *at = '\0';
        if (*name && at[1] && has_constant(constants, name) && has_constant(constants, at + 1)) {
            split = at;
            fits++;
        }
        *at = '_';
    }
    if (fits == 0 && constants && constants->d_buf)
        fits = (split = split_before_longest_constant(name, constants)) != NULL;
    if (fits == 1)
        *split = '.';
    elf_end(elf);
}

static char *rewrite(const GRegex *regex, const char *function, const char *form)
{
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, function, 0, &match) ? g_match_info_expand_references(match, form, NULL)
                                                     : NULL;
}

static const char *test_of(struct namer *namer, const struct mt_frame *frame)
{
    void *known = NULL;
    if (!frame->function || !strstr(frame->function, "Test") ||
        g_hash_table_lookup_extended(namer->known, frame->function, NULL, &known))
        return known;
    g_autofree char *name = rewrite(namer->test_class, frame->function, "\\1");
    if (name)
        split_name(name, frame->module);
    else
        name = rewrite(namer->typed_pattern, frame->function, "\\1.\\2");
    known = name ? g_string_chunk_insert_const(namer->strings, name) : NULL;
    g_hash_table_insert(namer->known, (void *)frame->function, known);
    return known;
}

/* A fixture's own methods do not show which of its tests is running. */
static const char *fixture_of(struct namer *namer, const struct mt_frame *frame,
                              const struct mt_frame *caller)
{
    if (!frame->function || !caller || !caller->function || !strstr(caller->function, "testing::"))
        return NULL;
    g_autofree char *name = rewrite(namer->fixture_method, frame->function, "\\1::\\2");
    return name ? g_string_chunk_insert_const(namer->strings, name) : NULL;
}

/* For each raw node, the outermost test on the way to it. */
static const char **name_nodes(struct mt_profile_builder *builder)
{
    struct namer namer = {
        .strings = builder->strings,
        .test_class = g_regex_new(TEST_CLASS, G_REGEX_RAW, 0, NULL),
        .typed_pattern = g_regex_new(TYPED_PATTERN, G_REGEX_RAW, 0, NULL),
        .fixture_method = g_regex_new(FIXTURE_METHOD, G_REGEX_RAW, 0, NULL),
        .known = g_hash_table_new(NULL, NULL),
    };
    const struct mt_node *nodes = builder->profile.nodes[MT_STACKS_RAW];
    size_t count = builder->profile.node_count[MT_STACKS_RAW];
    const char **names = g_new0(const char *, count);
    for (size_t i = 1; i < count; i++) {
        names[i] = names[nodes[i].parent] ? names[nodes[i].parent] : test_of(&namer, nodes[i].frame);
        if (!names[i])
            names[i] = fixture_of(&namer, nodes[i].frame, nodes[nodes[i].parent].frame);
    }
    g_regex_unref(namer.test_class);
    g_regex_unref(namer.typed_pattern);
    g_regex_unref(namer.fixture_method);
    g_hash_table_unref(namer.known);
    return names;
}

void mt_profile_builder_name_tests(struct mt_profile_builder *builder)
{
    for (guint i = 0; i < builder->rows->len; i++) {
        struct mt_row *row = &g_array_index(builder->rows, struct mt_row, i);
        row->test = mt_profile_builder_confirm_name(builder, row);
    }
    g_clear_pointer(&builder->thread_names, g_hash_table_unref);
    if (!builder->profile.has_verdicts && !(builder->profile.snapshot_metrics >> MT_METRIC_LEAKED & 1))
        return;
    g_autofree const char **names = name_nodes(builder);
    for (guint i = 0; i < builder->rows->len; i++) {
        struct mt_row *row = &g_array_index(builder->rows, struct mt_row, i);
        if (!row->test)
            row->test = names[row->node[MT_STACKS_RAW]];
        if (!row->test && row->leak_kind != MT_LEAK_NONE) {
            g_autofree char *name =
                mt_interpreted_tests_name(builder->profile.nodes[MT_STACKS_RAW], row->node[MT_STACKS_RAW]);
            row->test = name ? g_string_chunk_insert_const(builder->strings, name) : NULL;
        }
        if (!row->test && row->leak_kind != MT_LEAK_NONE)
            row->test = g_array_index(builder->processes, struct mt_process, row->process).name;
    }
}
