/* The draining of a thread cache (src/sync/asymmetric.h, src/tcache/registry.c), for spin.
 *
 * Each thread's stores wait in a buffer and reach memory in order, at any later time. A thread sees
 * its own. An atomic instruction empties its thread's buffer, and the barrier empties all.
 *
 * Defining one of these leaves out a part of the protocol, and must make the check fail:
 * NO_BARRIER, NO_WAIT, NO_CLAIM, FORK_TRUSTS_BUSY_CACHES. */

#define BUSY 0
#define OPEN 1
#define GATE 2
#define CLAIMED 3
#define TORN 4 /* the stacks are in the middle of a change */
#define WORDS 5

#define OWNER 0
#define DRAINER 1

bit memory[WORDS];
chan buffer[2] = [4] of { byte, bit };
byte waiting[2 * WORDS]; /* how many of a thread's stores to a word are in its buffer */
bit newest[2 * WORDS];

bit closing;    /* under the claim */
bit drain_lock; /* fork takes it */
byte inside;    /* how many threads are using the stacks */

#define load(thread, word) \
    (waiting[thread * WORDS + word] -> newest[thread * WORDS + word] : memory[word])
#define fenced(thread) empty(buffer[thread])

inline store(thread, word, value) {
    atomic {
        buffer[thread]!word, value;
        waiting[thread * WORDS + word]++;
        newest[thread * WORDS + word] = value
    }
}

active [2] proctype write_back() {
    byte word;
    bit value;
end:
    do
    :: atomic {
           buffer[_pid]?word, value;
           memory[word] = value;
           waiting[_pid * WORDS + word]--;
           word = 0;
           value = 0
       }
    od
}

inline try_claim(thread) {
    atomic {
        fenced(thread);
        won = !memory[CLAIMED];
        memory[CLAIMED] = 1
    }
#ifdef NO_CLAIM
    won = 1
#endif
}

/* Whoever comes in must be alone, and must see all that the last one did. */
inline use_stacks(thread) {
    atomic { inside++; assert(inside == 1 && !load(thread, TORN)) }
    store(thread, TORN, 1);
    store(thread, TORN, 0);
    inside--
}

/* One thread after another owns the cache. */
active proctype owner() {
    bit won;
end:
    do
    :: store(OWNER, BUSY, 1); /* a hit tests a gate, and a slow call the lock itself */
       if
       :: load(OWNER, GATE) -> use_stacks(OWNER)
       :: load(OWNER, OPEN) -> use_stacks(OWNER)
       :: true
       fi;
       store(OWNER, BUSY, 0)
    :: !load(OWNER, OPEN) -> /* tcache_open */
       try_claim(OWNER);
       if
       :: won ->
          closing = 0;
          store(OWNER, OPEN, 1);
          store(OWNER, GATE, 1);
          store(OWNER, CLAIMED, 0)
       :: else
       fi
    :: store(OWNER, GATE, 0); /* tcache_close, which needs no claim */
       store(OWNER, OPEN, 0);
       if
       :: fenced(OWNER) /* the thread ends, and the next takes the cache under a lock */
       :: true
       fi
    :: break /* the thread ends unseen */
    od
}

inline pass_barrier() {
#ifndef NO_BARRIER
    !needs_barrier || len(buffer[DRAINER]) == 0;
    !needs_barrier || len(buffer[OWNER]) == 0;
#endif
    needs_barrier = 0
}

/* A trim looks again until the owner has left, which changes nothing here. */
inline drain_if_shut() {
#ifdef NO_WAIT
    closing = 0;
#else
    closing = closing && load(DRAINER, BUSY);
#endif
    if
    :: !closing && !load(DRAINER, OPEN) -> use_stacks(DRAINER)
    :: else
    fi;
    store(DRAINER, CLAIMED, 0)
}

active proctype drainer() {
    bit won, needs_barrier;
end:
    do
    :: atomic { !drain_lock && fenced(DRAINER); drain_lock = 1 }
       try_claim(DRAINER);
       if
       :: won ->
          store(DRAINER, GATE, 0);
          if
          :: load(DRAINER, OPEN) -> store(DRAINER, OPEN, 0); closing = 1
          :: else
          fi;
          needs_barrier = closing;
          if
          :: store(DRAINER, CLAIMED, 0) /* only a nudge */
          :: pass_barrier(); drain_if_shut() /* a trim keeps its claim */
          :: store(DRAINER, CLAIMED, 0); /* maintenance lets go of it meanwhile */
             pass_barrier();
             try_claim(DRAINER);
             if
             :: won -> drain_if_shut()
             :: else
             fi
          fi
       :: else
       fi;
       atomic { fenced(DRAINER); drain_lock = 0 }
    od
}

/* The child has what had reached memory. It keeps the blocks of a cache that is not busy. */
active proctype fork() {
end:
    atomic {
        !drain_lock;
#ifdef FORK_TRUSTS_BUSY_CACHES
        assert(!memory[TORN])
#else
        assert(memory[BUSY] || !memory[TORN])
#endif
    }
}
