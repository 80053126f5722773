/* What a failed new needs of the C++ runtime, which Tarn is not linked with. */
#ifndef TARN_OVERRIDE_CXX_RUNTIME_H
#define TARN_OVERRIDE_CXX_RUNTIME_H

#include "base/compiler.h"

/* Calls the new-handler or throws std::bad_alloc. If it returns, new tries again. */
COLD void cxx_new_failed(size_t size, unsigned earlier_failures);

/* The runtime's own definition of an operator that Tarn has replaced with `own`, or NULL. */
void *cxx_original(const char *symbol, void *own, void *_Atomic *remembered);

#endif
