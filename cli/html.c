/* The report as a web page: the fixed page from page/, with the findings in it as JSON. The page's
 * script puts names into the document only as text nodes. */
#include "report.h"

#include <inttypes.h>
#include <string.h>

static const unsigned char page[] = {
#include "page.inc"
    0};

enum { LINES_SHOWN = 200 };

static json_t *parts_json(void) {
    json_t *parts = json_array();
    for (int part = 0; part < PART_COUNT; part++)
        json_append(parts, json_pack("{ss ss}", "name", part_labels[part].name, "meaning",
                                     part_labels[part].meaning));
    return parts;
}

static json_t *map_json(const snapshot *shot) {
    json_t *ranges = json_array();
    for (const map_range *at = shot->ranges; at < shot->ranges + shot->range_count; at++)
        json_append(ranges, json_pack("{so ss}", "start", json_sprintf("0x%" PRIx64, at->start),
                                      "cells", at->cells));
    return json_pack("{sf so}", "cellSize", shot->cell_size, "ranges", ranges);
}

/* In JSON a '<' can only be inside a string. Escaped, it cannot end the script element. */
static int write_escaped(const char *json, size_t length, void *out) {
    for (size_t i = 0; i < length; i++) {
        if (json[i] == '<')
            fputs("\\u003c", out);
        else
            fputc(json[i], out);
    }
    return 0;
}

void html_write(const report *found, FILE *out) {
    static const char slot[] = "{{report}}";
    const char *start = (const char *)page, *middle = strstr(start, slot);
    json_t *data =
        must(json_pack("{so ss so so so}", "report", report_json(found, LINES_SHOWN), "moment",
                       report_moment(found, found->focus->shot), "parts", parts_json(), "flame",
                       flame_json(found->focus), "map", map_json(found->focus->shot)));
    fwrite(start, 1, (size_t)(middle - start), out);
    if (json_dump_callback(data, write_escaped, out, JSON_COMPACT)) must(NULL);
    fputs(middle + strlen(slot), out);
    json_decref(data);
}
