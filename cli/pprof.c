/* Exports live blocks in gperftools' text format, the one that both pprofs read. The figures are
 * the report's estimates, since pprof cannot scale samples whose chances differ by site. */
#include "report.h"
#include "support.h"

#include <inttypes.h>
#include <string.h>

static void write_counts(FILE *out, double blocks, double bytes) {
    /* The bracket is for all that was ever allocated, which a snapshot does not record. */
    fprintf(out, "%.0f: %.0f [%.0f: %.0f] @", blocks, bytes, blocks, bytes);
}

/* Starts at the address `first`: pprof would charge every block to a frame of Tarn's. */
static void write_site(FILE *out, const site *call, size_t first) {
    write_counts(out, call->live_blocks, call->live);
    /* google-pprof steps back into the call for every address but the first. */
    fprintf(out, " 0x%" PRIx64,
            first < call->depth && call->stack[first] ? call->stack[first] - 1 : 0);
    for (size_t i = first + 1; i < call->depth; i++) fprintf(out, " 0x%" PRIx64, call->stack[i]);
    fputc('\n', out);
}

/* Writes the module's code segments as /proc/PID/maps would. */
static void write_mappings(FILE *out, const module *loaded, Elf *elf) {
    const uint64_t page_mask = ~UINT64_C(4095);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X)) continue;
        uint64_t start = loaded->bias + segment.p_vaddr;
        fprintf(out, "%08" PRIx64 "-%08" PRIx64 " r-xp %08" PRIx64 " 00:00 0 %s\n",
                start & page_mask, (start + segment.p_memsz + ~page_mask) & page_mask,
                segment.p_offset & page_mask, loaded->path);
    }
}

void pprof_write(const report *found, FILE *out) {
    const snapshot *shot = found->latest.shot;
    bool *used = allocate_zeroed(shot->module_count, sizeof *used);
    double blocks = 0, bytes = 0;
    for (const site *call = shot->sites; call < shot->sites + shot->site_count; call++) {
        if (call->live_blocks == 0) continue;
        blocks += call->live_blocks;
        bytes += call->live;
        for (size_t i = 0; i < call->depth; i++) {
            const module *loaded = snapshot_module_at(shot, call->stack[i] - 1);
            if (loaded) used[loaded - shot->modules] = true;
        }
    }

    fputs("heap profile: ", out);
    write_counts(out, blocks, bytes);
    fputs(" heapprofile\n", out);
    for (size_t i = 0; i < shot->site_count; i++)
        if (shot->sites[i].live_blocks > 0)
            write_site(out, &shot->sites[i], found->latest.traces[i].skipped);

    /* A rebuilt file is left out, or pprof would show the wrong lines for it. */
    fputs("\nMAPPED_LIBRARIES:\n", out);
    for (size_t i = 0; i < shot->module_count; i++) {
        const module *loaded = &shot->modules[i];
        debuginfo *info = used[i] ? symbols_file(shot, loaded) : NULL;
        if (info && !strchr(loaded->path, '\n')) write_mappings(out, loaded, debuginfo_elf(info));
    }
}
