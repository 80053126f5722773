/* Near a limit, a multipool's classes lend the holes between their survivors to other sizes. A loan
 * takes the free blocks that it overlaps, and since a free gives the size, nothing is recorded.
 *
 *     the lender's span:   | live | taken | taken | taken | free | live |
 *     the loan:                     |    another size   |
 *
 * A class counts what it has borrowed as taken, and not what it has lent. The caller serialises
 * these calls with those on the slab lists, but for loan_may_be. */
#ifndef TARN_POOL_LOAN_H
#define TARN_POOL_LOAN_H

#include "pool/slab_list.h"

/* Who is asking. Its search goes on at the class that last had room for it. */
struct borrower {
    size_t size, alignment;
    unsigned *lender;
};

/* Takes up to `count` loans, and returns how many. */
size_t loan_take(struct account *account, struct borrower borrower, void **loans, size_t count);

/* Whether there are loans, and one could lie here. */
bool loan_may_be(const struct account *account, const void *address, size_t size);

/* `loan_may_be` has said so. */
void loan_return(struct account *account, const void *loan, size_t size);

#endif
