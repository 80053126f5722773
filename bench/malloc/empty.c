/* A library with nothing in it: what loading it costs is no allocator's fault. */
typedef int nothing;
