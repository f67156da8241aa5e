#include "validation/report.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/error.h"

/* A comparison that could not show an error of this relative size decides nothing. */
#define DECISIVE 0.01

enum { MESSAGE_SIZE = 1024, PLACE_SIZE = 640 };

typedef struct kind {
    const char *name, *source, *fix;
} kind;

static const kind row_kinds[CHECKS] = {
    {"outputs", NULL, "set every output on every path through the body"},
    {"gradient", "the numerical derivative of dev", "set grad_eta to -(d dev / d eta) / 2"},
    {"observed_weight", "the numerical second derivative of dev",
     "under PIRLS_CURVATURE_OBSERVED, set w_hessian to (d2 dev / d eta2) / 2"},
    {"fisher_weight", "the observed weight at y = mu",
     "make the variance, or w_fisher, the one that the deviance implies"},
    {"curvature", "the contract",
     "let only w_hessian depend on the curvature, as w_fisher under PIRLS_CURVATURE_FISHER; set "
     "w_solver to w_hessian where that is positive, and never below 0"},
    {"prior_weights", "scaling the prior weight",
     "multiply dev, grad_eta and the three weights by wp, once, and nothing else"},
    {"working_responses", "the contract",
     "set z_f to eta + grad_eta / w_fisher and z_h to eta + grad_eta / w_solver"},
    {"flags", "the contract", "use only the flags 0x1 to 0x40, and 0x10 only where wp is 0"},
    {"gpu", "the CPU", "remove what C and CUDA C treat differently, such as an unset variable"},
    {"against", "the other family", "correct the family, or compare it with the one it restates"}};

static const kind likelihood_kinds[CHECKS] = {
    {"outputs", NULL, "set every output on every path, or validate on rows that suit the family"},
    {"slopes", "the numerical derivative of loglik", "set slope[k] to d loglik / d eta[k]"},
    {"curvatures", "the numerical derivative of the slope",
     "set curvature(j, k) to -d2 loglik / (d eta[j] d eta[k])"},
    [CHECK_GPU] = {"gpu", "the CPU",
                   "remove what C and CUDA C treat differently, such as an unset variable"},
    {"against", "the other family",
     "correct the family, constants included, or compare it with the one it restates"}};

typedef struct tally {
    pirls_check check;
    double worst; /* discrepancy / tolerance */
    bool set_aside;
    char message[MESSAGE_SIZE], place[PLACE_SIZE], field[160];
} tally;

struct pirls_report {
    const kind *kinds; /* those without a name are left out */
    tally tallies[CHECKS];
    unsigned missing; /* a bit for each field */
    bool failed;      /* for want of memory */
    char *text;
};

static tally empty_tally(const pirls_report *report, int check) {
    return (tally){.check = {report->kinds[check].name, PIRLS_SKIPPED, "", -1, NAN, NAN, NAN, NAN,
                             NAN, NAN, NAN, NULL},
                   .worst = -1};
}

pirls_report *pirls_report_create(bool of_likelihood) {
    pirls_report *report = pirls_alloc_zeros(1, sizeof *report);
    if (report) report->kinds = of_likelihood ? likelihood_kinds : row_kinds;
    for (int k = 0; report && k < CHECKS; k++) report->tallies[k] = empty_tally(report, k);
    return report;
}

bool pirls_report_add(pirls_report *report, int check, const pirls_site *site,
                      pirls_finding finding) {
    tally *t = &report->tallies[check];
    double gap = finding.value == finding.expected ? 0 : fabs(finding.value - finding.expected);
    double badness = gap == 0 ? 0 : isnan(gap) ? INFINITY : gap / finding.allowed;
    bool decisive = finding.allowed <= DECISIVE * finding.scale;
    if (t->set_aside || !isfinite(finding.allowed) || !(decisive || badness > 1)) return false;
    if (badness <= t->worst) return false;
    double scale = finding.scale > 0 ? finding.scale : 1;
    t->worst = badness;
    t->check = (pirls_check){.name = report->kinds[check].name,
                             .verdict = badness > 1 ? PIRLS_FAILED : PIRLS_PASSED,
                             .field = finding.field,
                             .row = site->row,
                             .eta = site->eta,
                             .y = site->y,
                             .weight = site->weight,
                             .value = finding.value,
                             .expected = finding.expected,
                             .discrepancy = isnan(gap) ? INFINITY : gap / scale,
                             .tolerance = finding.allowed / scale};
    return true;
}

void pirls_report_place(pirls_report *report, int check, pirls_text *place, size_t field_length) {
    tally *t = &report->tallies[check];
    char *text = pirls_text_finish(place);
    report->failed |= !text;
    if (!text) return;
    (void)snprintf(t->place, sizeof t->place, "%s", text);
    (void)snprintf(t->field, sizeof t->field, "%.*s", (int)field_length, text);
    t->check.field = t->field;
    pirls_free(text);
}

void pirls_report_add_output(pirls_report *report, const pirls_site *site, int field, double value,
                             bool finite) {
    if (!finite) report->missing |= 1U << field;
    pirls_report_add(report, CHECK_OUTPUTS, site,
                     (pirls_finding){pirls_field_names[field], value, finite ? value : NAN, 1, 0});
}

void pirls_report_skip(pirls_report *report, int check, const char *reason) {
    tally *t = &report->tallies[check];
    *t = empty_tally(report, check);
    t->set_aside = true;
    (void)snprintf(t->message, sizeof t->message, "%s", reason);
}

static void describe_outputs(const pirls_report *report, pirls_text *text, const char *place) {
    if (report->tallies[CHECK_OUTPUTS].check.verdict == PIRLS_PASSED) {
        pirls_text_append(text, "every output is set.");
        return;
    }
    if (report->missing & 1U << DEV) {
        pirls_text_append(text, "dev is unset, not finite or flagged in every row. Fix: set dev, "
                                "or validate on rows that suit the family.");
        return;
    }
    for (int field = 0, listed = 0; field < FIELDS; field++)
        if (report->missing & 1U << field)
            pirls_text_format(text, "%s%s", listed++ ? ", " : "", pirls_field_names[field]);
    pirls_text_format(text,
                      report->missing ? ": unset or not finite, first %s. Fix: %s."
                                      : "%s is unset or not finite. Fix: %s.",
                      place, report->kinds[CHECK_OUTPUTS].fix);
}

static char *describe(const pirls_report *report, int k) {
    const tally *t = &report->tallies[k];
    const pirls_check *check = &t->check;
    char usual[160];
    const char *place = *t->place ? t->place : usual;
    (void)snprintf(usual, sizeof usual, "%s in row %" PRId64 " (eta %g, y %g, weight %g)",
                   check->field, check->row, check->eta, check->y, check->weight);
    pirls_text text = {0};
    if (check->verdict == PIRLS_SKIPPED)
        pirls_text_append(&text, t->set_aside ? t->message : "no row could decide it.");
    else if (k == CHECK_OUTPUTS)
        describe_outputs(report, &text, place);
    else if (check->verdict == PIRLS_FAILED)
        pirls_text_format(&text, "%s is %.12g, but %s gives %.12g. Fix: %s.", place, check->value,
                          report->kinds[k].source, check->expected, report->kinds[k].fix);
    else if (check->discrepancy == 0)
        pirls_text_append(&text, "no difference.");
    else
        pirls_text_format(&text, "at worst %s is off by %.2g, where %.2g is allowed.", place,
                          check->discrepancy, check->tolerance);
    return pirls_text_finish(&text);
}

pirls_status pirls_report_finish(pirls_report *report, pirls_error *error) {
    static const char *const verdicts[] = {"passed", "FAILED", "skipped"};
    pirls_text text = {.failed = report->failed};
    for (int k = 0; k < CHECKS; k++) {
        if (!report->kinds[k].name) continue;
        tally *t = &report->tallies[k];
        char *message = describe(report, k);
        if (message) (void)snprintf(t->message, sizeof t->message, "%s", message);
        text.failed |= !message;
        pirls_free(message);
        t->check.message = t->message;
        pirls_text_format(&text, "%-7s  %-17s  %s\n", verdicts[t->check.verdict], t->check.name,
                          t->message);
    }
    report->text = pirls_text_finish(&text);
    return report->text ? PIRLS_OK : PIRLS_FAIL_MEMORY(error);
}

void pirls_report_destroy(pirls_report *report) {
    if (report) pirls_free(report->text);
    pirls_free(report);
}

int pirls_report_ok(const pirls_report *report) {
    for (int k = 0; report && k < CHECKS; k++)
        if (report->tallies[k].check.verdict == PIRLS_FAILED) return 0;
    return report != NULL;
}

int64_t pirls_report_count(const pirls_report *report) {
    int64_t count = 0;
    while (pirls_report_check(report, count)) count++;
    return count;
}

const pirls_check *pirls_report_check(const pirls_report *report, int64_t index) {
    for (int k = 0; report && k < CHECKS; k++)
        if (report->kinds[k].name && index-- == 0) return &report->tallies[k].check;
    return NULL;
}

const char *pirls_report_text(const pirls_report *report) { return report ? report->text : NULL; }
