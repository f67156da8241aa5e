/* Fits to public data, against the answers of established tools. */
#include <string.h>

#include "cases.h"

enum { CASES = 55 };

static bool is_plain_fit(const reference_case *c) {
    const char *needs = case_word(c, "needs");
    return strcmp(needs, "core") == 0 || strcmp(needs, "robust") == 0 || *case_word(c, "penalty");
}

static void check_case(int index, pirls_curvature curvature) {
    reference_case c;
    if (!case_load(case_name(index), &c)) return;
    ck_assert_ptr_null(case_name(CASES));
    if (!is_plain_fit(&c)) {
        skip("the case needs a penalty that is not a fixed quadratic");
        return;
    }
    c.options.curvature = curvature;
    case_assert_fit(&c, make_fit(c.data, case_family(&c), c.response, &c.options));
}

BACKEND_LOOP(reference_cases_pass_with_default_options, CASES) {
    check_case(_i, PIRLS_AUTO_CURVATURE);
}

BACKEND_LOOP(reference_cases_pass_with_observed_curvature, CASES) {
    check_case(_i, PIRLS_OBSERVED);
}

TEST_IN(reference_cases_pass_with_fisher_curvature, PART_REFERENCE | PART_CPU, CASES) {
    check_case(_i, PIRLS_FISHER);
}
