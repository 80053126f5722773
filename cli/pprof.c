/* Exports the report's snapshot as pprof's gzipped profile.proto. Names and lines are inside, so
 * pprof needs no binary. The figures are the report's estimates, since pprof cannot scale samples
 * whose chances differ by site. */
#include "profile.pb-c.h"
#include "report.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

/* Adds a message to a repeated field, and yields it. */
#define ADD(parent, field, ...)                                                                    \
    ((parent)->field = make_room((parent)->field, (parent)->n_##field, sizeof *(parent)->field),   \
     (parent)->field[(parent)->n_##field++] =                                                      \
         memcpy(must(malloc(sizeof(__VA_ARGS__))), &(__VA_ARGS__), sizeof(__VA_ARGS__)))

enum { MAPPING_ID = 1 };

typedef struct {
    const char *text;
    int64_t index;
} known_string;

static int string_order(const void *a, const void *b) {
    return strcmp(((const known_string *)a)->text, ((const known_string *)b)->text);
}

typedef struct {
    Pprof__Profile profile;
    void *strings;
    bool *located; /* by the number of a frame */
} builder;

static int64_t string_index(builder *into, const char *text) {
    Pprof__Profile *profile = &into->profile;
    bool added;
    known_string *known =
        intern(&into->strings, &(known_string){text, (int64_t)profile->n_string_table},
               sizeof *known, string_order, &added);
    if (added) {
        profile->string_table =
            make_room(profile->string_table, profile->n_string_table, sizeof(ProtobufCBinaryData));
        profile->string_table[profile->n_string_table++] =
            (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
    }
    return known->index;
}

/* Each frame is a location and a function of its own. pprof joins functions by name. */
static uint64_t location_id(builder *into, const frame *at) {
    uint64_t id = at->number + 1;
    if (into->located[at->number]) return id;
    into->located[at->number] = true;

    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.id = id;
    function.name = string_index(into, frame_is_named(at) ? at->generic : at->place);
    function.filename = string_index(into, at->file ? at->file : "");
    ADD(&into->profile, function, function);

    Pprof__Line line = PPROF__LINE__INIT;
    line.function_id = id;
    line.line = at->line;
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = id;
    location.mapping_id = MAPPING_ID;
    ADD(&location, line, line);
    ADD(&into->profile, location, location);
    return id;
}

/* The first two are the names that pprof's flags know. */
static const struct {
    const char *name, *unit;
    size_t offset;
} sample_types[] = {{"inuse_objects", "count", offsetof(usage, blocks)},
                    {"inuse_space", "bytes", offsetof(usage, allocated)},
                    {"live", "bytes", offsetof(usage, live)},
                    {"pinned", "bytes", offsetof(usage, pinned)},
                    {"resident", "bytes", offsetof(usage, resident)}};

/* The stack starts at the line that the report blames, so that pprof's first row is the same. */
static void add_sample(builder *into, const site *call, const trace *stack) {
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.location_id = allocate_zeroed(stack->depth, sizeof(uint64_t));
    for (size_t level = stack->own; level < stack->depth; level++)
        sample.location_id[sample.n_location_id++] = location_id(into, stack->frames[level]);
    sample.value = allocate_zeroed(COUNT_OF(sample_types), sizeof(int64_t));
    for (size_t i = 0; i < COUNT_OF(sample_types); i++)
        sample.value[sample.n_value++] =
            (int64_t) * (const double *)((const char *)&call->used + sample_types[i].offset);
    if (call->owner) {
        Pprof__Label label = PPROF__LABEL__INIT;
        label.key = string_index(into, "owner");
        label.str = string_index(into, call->owner);
        ADD(&sample, label, label);
    }
    ADD(&into->profile, sample, sample);
}

static void write_gzipped(uint8_t *bytes, size_t size, FILE *out) {
    enum { WITH_GZIP_HEADER = MAX_WBITS + 16, MEMORY_LEVEL = 8 };
    z_stream stream = {.next_in = bytes, .avail_in = (uInt)size};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, WITH_GZIP_HEADER, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        must(NULL);
    stream.avail_out = (uInt)deflateBound(&stream, size);
    uint8_t *packed = stream.next_out = must(malloc(stream.avail_out));
    if (deflate(&stream, Z_FINISH) != Z_STREAM_END) fail("cannot compress the profile");
    fwrite(packed, 1, stream.total_out, out);
    deflateEnd(&stream);
    free(packed);
}

void pprof_write(const report *found, FILE *out) {
    const snapshot *shot = found->focus->shot;
    builder made = {PPROF__PROFILE__INIT, NULL, allocate_zeroed(frame_count(), sizeof(bool))};
    string_index(&made, ""); /* must come first */
    for (size_t i = 0; i < COUNT_OF(sample_types); i++) {
        Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
        type.type = string_index(&made, sample_types[i].name);
        type.unit = string_index(&made, sample_types[i].unit);
        ADD(&made.profile, sample_type, type);
    }
    made.profile.default_sample_type = string_index(&made, "resident");
    made.profile.time_nanos = (int64_t)fmin(shot->totals.time_ms * 1e6, 0x1p62);

    /* One mapping that has all its names keeps pprof from looking for binaries. */
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = MAPPING_ID;
    mapping.filename =
        string_index(&made, must(strndup(shot->command, strcspn(shot->command, " "))));
    mapping.has_functions = mapping.has_filenames = true;
    mapping.has_line_numbers = mapping.has_inline_frames = true;
    ADD(&made.profile, mapping, mapping);
    for (size_t i = 0; i < shot->site_count; i++)
        add_sample(&made, &shot->sites[i], &found->focus->traces[i]);

    uint8_t *bytes = allocate_zeroed(pprof__profile__get_packed_size(&made.profile), 1);
    write_gzipped(bytes, pprof__profile__pack(&made.profile, bytes), out);
    free(bytes);
    free(made.located);
}
