/* Has the compiler vectorise the row code that follows, at plain -O2. Nothing here changes a value:
 * GCC may merely work out both sides of a choice, and keeps choices as they are written. */
#ifndef PIRLS_VECTORIZE_H
#define PIRLS_VECTORIZE_H

#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#else
#pragma GCC optimize("tree-vectorize", "vect-cost-model=dynamic", "fp-contract=off")
#pragma GCC optimize("no-trapping-math", "no-thread-jumps", "no-tree-pre", "no-tree-sink")
#endif

#include "families/vector_math.h"

#endif
