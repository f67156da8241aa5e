/* mu = exp(-exp(-eta)) */
#ifndef PIRLS_LOGLOG_H
#define PIRLS_LOGLOG_H

#include "families/links/cloglog.h"

PIRLS_FN pirls_mean pirls_loglog_mean(double eta) {
    return pirls_mirror_if(true, pirls_cloglog_mean(-eta));
}

PIRLS_FN double pirls_loglog_eta(double mu) { return -log(-log(mu)); }

PIRLS_FN double pirls_loglog_start(double mu) { return pirls_loglog_eta(pirls_pull_unit(mu)); }

PIRLS_FN pirls_interval pirls_loglog_domain(int support) {
    (void)support;
    return pirls_whole_line();
}

#define PIRLS_POWER_loglog NAN
#define PIRLS_INVERSE_loglog "exp(-exp(-eta))"

#endif
