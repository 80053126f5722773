#include "page/clear.h"

#include "os/memory.h"
#include "page/huge.h"

#include <string.h>

enum { STEP = 4 * KIB };

bool page_is_zero(const char *start, size_t size) {
    return !start[0] && !memcmp(start, start + 1, size - 1);
}

/* `from` is NULL for zeroes. The stretch that is written unseen doubles for as long as steps turn
 * out to need writing. */
static void write_lazily(char *to, const char *from, size_t size) {
    size_t stretch = 0;
    for (size_t done = 0, length; done < size; done += length) {
        length = min_size(size - done, STEP - (uintptr_t)(to + done) % STEP);
        if ((!from || page_is_zero(from + done, length)) && page_is_zero(to + done, length)) {
            stretch = 0;
            continue;
        }
        length = min_size(size - done, length + stretch);
        from ? memcpy(to + done, from + done, length) : memset(to + done, 0, length);
        stretch = min_size(2 * stretch + (length < STEP ? 0 : STEP), size);
    }
}

void *page_clear(char *start, size_t size) {
    write_lazily(start, NULL, size);
    return start;
}

void page_copy(char *to, const char *from, size_t size) { write_lazily(to, from, size); }

/* The kernel moves one of its mappings at a time, and advice may have split the range into many. */
static void move_huge_pages(char *from, char *to, size_t size) {
    if ((uintptr_t)to % HUGE_PAGE_BYTES == 0 && huge_move(from, to, size)) return;
    if (size == HUGE_PAGE_BYTES) {
        page_copy(to, from, size);
        huge_purge(from, size, false);
        return;
    }
    size_t half = align_down(size / 2, HUGE_PAGE_BYTES);
    move_huge_pages(from, to, half);
    move_huge_pages(from + half, to + half, size - half);
}

void page_move(struct run *from, struct run *to, size_t size) {
    size_t head = min_size(-(uintptr_t)from->start % HUGE_PAGE_BYTES, size);
    size_t whole = align_down(size - head, HUGE_PAGE_BYTES);
    page_copy(to->start, from->start, head);
    if (whole) move_huge_pages(from->start + head, to->start + head, whole);
    page_copy(to->start + head + whole, from->start + head + whole, size - head - whole);
}
