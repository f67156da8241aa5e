/* A fit to parts that absorb one factor. They spell it out, and the fit eliminates it. */
#ifndef PIRLS_SCALE_ABSORBED_H
#define PIRLS_SCALE_ABSORBED_H

#include "scale/backend.h"

/* As pirls_fit_run, for a run that is attached to the whole and has a context of its own. */
pirls_status pirls_whole_absorb(pirls_whole *whole, pirls_run *run, const pirls_options *options,
                                pirls_fit **fit);

#endif
