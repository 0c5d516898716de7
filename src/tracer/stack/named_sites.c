#include "tracer/stack/named_sites.h"

#include "common/line.h"
#include "common/syscall.h"
#include "tracer/stack/lossy_map.h"
#include "tracer/state/after_fork.h"

#include <errno.h>
#include <fcntl.h>

/* Each file has a limit of its own, so that generated code does not cost other files their names. All code
 * that has no file counts as one. The last names are kept for files that exist. */
enum { MOST_FILES = 1 << 14, MOST_IN_A_FILE = 1 << 14, MOST_WITHOUT_FILE = 1 << 12, MOST_SITES = 1 << 19 };
enum { FIRST_BITS = 8, MOST_BITS = 21 };

static struct mt_lossy_map ids;    /* by a hash of the site */
static struct mt_lossy_map counts; /* of sites, by a hash of their file. Racing threads may lose a few */
static _Atomic uint32_t file_count, site_count;

MT_KEPT_AFTER_FORK(ids, counts, file_count, site_count);

int mt_named_sites_start(void)
{
    int rc = mt_lossy_map_start(&counts, FIRST_BITS, MOST_BITS);
    return rc < 0 ? rc : mt_lossy_map_start(&ids, FIRST_BITS, MOST_BITS);
}

static uint64_t hash_text(uint64_t seed, const char *text)
{
    size_t bytes = strlen(text);
    return mt_lossy_map_hash(seed + bytes, text, bytes);
}

/* As in Python's "<string>" and Ruby's "(eval)". */
static bool is_generated(const char *file)
{
    static const char frozen[] = "<frozen ", internal[] = "<internal:";
    return (*file == '<' || *file == '(') && strncmp(file, frozen, sizeof frozen - 1) != 0 &&
           strncmp(file, internal, sizeof internal - 1) != 0;
}

static bool admit(const char *file)
{
    uint64_t key = hash_text(0, is_generated(file) ? "<" : file);
    uint64_t count = mt_lossy_map_get(mt_lossy_map_current(&counts), key);
    bool is_scarce = site_count >= MOST_SITES / 2 || (!count && file_count >= MOST_FILES);
    if (site_count >= MOST_SITES || count >= (is_generated(file) ? MOST_WITHOUT_FILE : MOST_IN_A_FILE) ||
        (is_scarce && MT_SYSCALL(SYS_faccessat, AT_FDCWD, file, F_OK) < 0))
        return false;
    file_count += !count;
    site_count++;
    mt_lossy_map_put(&counts, key, count + 1);
    return true;
}

static uint64_t key_of(const struct mt_named_site *site)
{
    return hash_text(hash_text((uint64_t)site->language << 32 | site->line, site->function), site->file);
}

uint32_t mt_named_sites_id(struct mt_stream *definitions, const struct mt_named_site *site)
{
    struct mt_named_site rest = {site->language, 0, MT_TOO_MANY_NAMES, ""};
    uint64_t key = key_of(site), id = mt_lossy_map_get(mt_lossy_map_current(&ids), key);
    if (!id && !admit(site->file)) {
        site = &rest;
        key = key_of(site);
        id = mt_lossy_map_get(mt_lossy_map_current(&ids), key);
    }
    /* After a fork from a signal handler, the definition has gone nowhere. */
    if (!id && (id = mt_define_named_site(definitions, site)) && !definitions->orphaned)
        mt_lossy_map_put(&ids, key, id);
    return (uint32_t)id;
}
