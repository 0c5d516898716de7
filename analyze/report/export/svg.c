/* svg.c: the picture is complete without its script, which adds zoom, search and fitting to the window. */
#include "report/export/exporters.h"

#include "report/derive.h"
#include "report/wording.h"

#include <math.h>
#include <string.h>

__asm__(".pushsection .rodata\n"
        "svg_script: .incbin \"analyze/report/export/svg.js\"\n.byte 0\n"
        ".popsection");
extern const char svg_script[] __attribute__((visibility("hidden")));

enum {
    WIDTH = 1200,
    MARGIN = 10,
    ROW = 17,
    MOST_FRAMES = 30000, /* beyond this a browser is slow */
    FINEST_PART = 20000, /* a frame narrower than this part of the whole is left out */
};
static const double character_width = 7.25;

struct canvas {
    const struct mt_call_tree *tree;
    FILE *out;
    double whole, least, largest_change;
    unsigned depth, deepest, top;
    double start; /* of the next frame, in weight */
    GArray *ends; /* of the frames on the current path */
};

static double width_of(const struct mt_report *report, const struct mt_tally *tally)
{
    return mt_tally_weight(report, report->forward ? &tally->base : &tally->now);
}

static void print_escaped(FILE *out, const char *format, const char *printable)
{
    g_autofree char *escaped = g_markup_escape_text(printable, -1);
    fprintf(out, format, escaped);
}

/* The same name has the same colour in every picture. */
static unsigned colour_of(const struct canvas *canvas, uint32_t node)
{
    const struct mt_call_tree *tree = canvas->tree;
    const struct mt_tally *total = &tree->nodes[node].total;
    if (tree->report->base) {
        double change = mt_tally_value(tree->report, total);
        if (fabs(change) < 0.5 || mt_tally_is_noise(tree->report, total))
            return 0xe8e8e8;
        unsigned pale = (unsigned)(225 - 115 * sqrt(fmin(fabs(change) / canvas->largest_change, 1)));
        return change > 0 ? 0xff0000 | pale << 8 | pale : pale << 16 | pale << 8 | 0xff;
    }
    if (!node)
        return 0xd8d8d8;
    unsigned hash = g_str_hash(mt_call_tree_text(tree, node)) * 2654435761U;
    const struct mt_frame *frame = mt_labels_get(tree->names, tree->nodes[node].name)->frame;
    if (frame->language) /* greens, beside native code's oranges */
        return (110 + (hash >> 26)) << 16 | (200 + (hash >> 16 & 0x1f)) << 8 | (120 + (hash >> 10 & 0x3f));
    if (!frame->function)
        return 0xcfc4b4 + 0x010101 * (hash >> 28);
    return (240 + (hash >> 28)) << 16 | (135 + (hash >> 16 & 0xff) * 85 / 255) << 8 |
           (70 + (hash >> 10 & 0x1f));
}

static void print_title(const struct canvas *canvas, uint32_t node, const char *name)
{
    const struct mt_report *report = canvas->tree->report;
    const struct mt_tally *total = &canvas->tree->nodes[node].total;
    g_autofree char *figures = mt_wording_total(report, total);
    g_autofree char *share = mt_wording_share(width_of(report, total), canvas->whole);
    g_autofree char *title = g_strdup_printf("%s\n%s; %s of all", name, figures, share);
    print_escaped(canvas->out, "<title>%s</title>", title);
}

static void print_frame(const struct canvas *canvas, uint32_t node)
{
    const struct mt_report *report = canvas->tree->report;
    const char *name = node ? mt_call_tree_text(canvas->tree, node) : "all";
    double from = canvas->start / canvas->whole;
    double part = width_of(report, &canvas->tree->nodes[node].total) / canvas->whole;
    double x = MARGIN + from * (WIDTH - 2 * MARGIN), width = part * (WIDTH - 2 * MARGIN);
    unsigned y = canvas->top + ROW * (report->icicle ? canvas->depth : canvas->deepest - canvas->depth);
    fprintf(canvas->out, "<g data-at=\"%u %.8f %.8f\">", canvas->depth, from, part);
    print_title(canvas, node, name);
    fprintf(canvas->out, "<rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" fill=\"#%06x\"/>", x, y,
            width, ROW - 1, colour_of(canvas, node));
    long room = (long)((width - 6) / character_width);
    if (room >= 3) {
        bool fits = g_utf8_strlen(name, -1) <= room;
        g_autofree char *label = fits ? g_strdup(name) : g_utf8_substring(name, 0, room - 1);
        fprintf(canvas->out, "<text x=\"%.2f\" y=\"%u\">", x + 3, y + 12);
        print_escaped(canvas->out, fits ? "%s</text>" : "%s…</text>", label);
    }
    fputs("</g>\n", canvas->out);
}

static bool is_drawn(const struct canvas *canvas, uint32_t node)
{
    return width_of(canvas->tree->report, &canvas->tree->nodes[node].total) > canvas->least;
}

static bool enter(uint32_t node, void *context)
{
    struct canvas *canvas = context;
    double end = canvas->start + width_of(canvas->tree->report, &canvas->tree->nodes[node].total);
    if (!is_drawn(canvas, node)) {
        canvas->start = end;
        return false;
    }
    g_array_append_val(canvas->ends, end);
    canvas->depth++;
    print_frame(canvas, node);
    return true;
}

static void leave(G_GNUC_UNUSED uint32_t node, void *context)
{
    struct canvas *canvas = context;
    canvas->start = g_array_index(canvas->ends, double, --canvas->depth);
    g_array_set_size(canvas->ends, canvas->depth);
}

/* Returns how many frames would be drawn. */
static size_t measure(struct canvas *canvas)
{
    const struct mt_call_tree *tree = canvas->tree;
    g_autofree unsigned *depths = g_new0(unsigned, tree->count);
    size_t count = 0;
    canvas->deepest = 0;
    canvas->largest_change = fmax(fabs(mt_tally_value(tree->report, &tree->nodes[0].total)), 1);
    for (uint32_t i = 1; i < tree->count; i++) {
        if (!is_drawn(canvas, i))
            continue;
        count++;
        depths[i] = depths[tree->nodes[i].parent] + 1;
        canvas->deepest = MAX(canvas->deepest, depths[i]);
        canvas->largest_change =
            fmax(canvas->largest_change, fabs(mt_tally_value(tree->report, &tree->nodes[i].total)));
    }
    return count;
}

/* The lines above the picture. The first is its title. */
static char **heading_of(const struct canvas *canvas)
{
    const struct mt_report *report = canvas->tree->report;
    g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
    const char *unit = report->by_count ? "blocks" : report->metric == MT_METRIC_CPU ? "CPU time" : "bytes";
    g_autofree char *legend =
        g_strdup_printf("Width is %s%s; callers are below.%s", unit,
                        !report->base     ? ""
                        : report->forward ? " in the base"
                                          : " in the new run",
                        !report->base               ? ""
                        : mt_tally_is_exact(report) ? " Red grew, blue shrank."
                                                    : " Red grew, blue shrank, grey is within noise.");
    g_auto(GStrv) description = mt_wording_lines(report);
    g_strv_builder_addv(lines, (const char **)description);
    g_strv_builder_add(lines, legend);
    return g_strv_builder_end(lines);
}

static void print_head(const struct canvas *canvas, char **heading)
{
    FILE *out = canvas->out;
    fprintf(out, "<g id=\"head\"><rect width=\"100%%\" height=\"%u\" fill=\"#fff\"/>\n", canvas->top - 2);
    print_escaped(out, "<text id=\"title\" x=\"10\" y=\"22\">%s</text>\n", heading[0]);
    for (unsigned i = 1; heading[i]; i++) {
        fprintf(out, "<text class=\"note\" x=\"10\" y=\"%u\">", 24 + ROW * i);
        print_escaped(out, "%s</text>\n", heading[i]);
    }
    fprintf(out, "<text id=\"detail\" x=\"10\" y=\"%u\"/></g>\n", canvas->top - 9);
}

static void draw(const struct mt_call_tree *tree, FILE *out)
{
    g_autoptr(GArray) ends = g_array_new(FALSE, FALSE, sizeof(double));
    struct canvas canvas = {.tree = tree, .out = out, .ends = ends};
    canvas.whole = width_of(tree->report, &tree->nodes[0].total);
    canvas.least = canvas.whole / FINEST_PART;
    while (measure(&canvas) > (tree->report->limit ? tree->report->limit : MOST_FRAMES))
        canvas.least *= 1.25;
    g_auto(GStrv) heading = heading_of(&canvas);
    canvas.top = 36 + ROW * g_strv_length(heading);

    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\">\n",
            WIDTH, canvas.top + ROW * (canvas.deepest + 1) + MARGIN);
    print_escaped(out, "<title>%s</title>\n", heading[0]);
    fputs("<style>text{font:12px \"DejaVu Sans Mono\",Menlo,monospace;fill:#111}#title{font:bold 16px "
          "sans-serif}"
          ".note{font:13px sans-serif;fill:#555}#frames g{cursor:pointer}#frames g:hover rect{stroke:#111}"
          ".match rect{fill:#d9f}.outer{opacity:.55}.off{display:none}</style>\n"
          "<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n<g id=\"frames\">\n",
          out);
    if (canvas.whole > 0) {
        print_frame(&canvas, 0);
        mt_call_tree_walk(tree, enter, leave, &canvas);
    } else {
        fprintf(out, "<text x=\"10\" y=\"%u\">There is nothing to draw.</text>\n", canvas.top + 12);
    }
    fputs("</g>\n", out);
    print_head(&canvas, heading);
    fprintf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", svg_script);
}

void mt_svg_print(const struct mt_call_tree *tree, FILE *out)
{
    if (!tree->report->icicle) {
        draw(tree, out);
        return;
    }
    /* Where there are many stacks the finest frames would not be drawn anyway. */
    double whole = width_of(tree->report, &tree->nodes[0].total);
    double least = whole / (tree->selves->len > MOST_FRAMES / 10 ? FINEST_PART / 8 : FINEST_PART);
    g_autoptr(mt_call_tree) inverted = mt_derive_inverted(tree, (struct mt_pruning){width_of, least});
    mt_call_tree_sort(inverted, MT_ORDER_NAME);
    draw(inverted, out);
}

int mt_write_svg(const struct mt_report *report, FILE *out, G_GNUC_UNUSED struct mt_error *err)
{
    g_autoptr(mt_call_tree) tree = mt_call_tree_build(report, MT_BY_FUNCTION);
    mt_call_tree_sort(tree, MT_ORDER_NAME);
    mt_svg_print(tree, out);
    return 0;
}
