/* Random expressions go through the parser, the differentiator and the compiler. Their values and
 * derivatives must match those of the tree that they were written from, evaluated in long double
 * and differenced, which shares no rule with them. */
#include <gsl/gsl_sf_psi.h>
#include <string.h>

#include "base/text.h"
#include "jit/expression.h"
#include "support/specs.h"

enum { NODES = 9, TREES = 40, POINTS = 12, LEAVES = 4 };
#define PARAMETER 0.7

typedef struct form {
    const char *text; /* with A and B for the operands; NULL past the last form */
    long double value;
} form;

#define FORM(text, value)                                                                          \
    if (index-- == 0) return (form) {                                                              \
            text, value                                                                            \
        }

/* Beside every function, these hold the shapes that the algebra rewrites. */
static form form_at(int index, long double a, long double b) {
    FORM("(A + B)", a + b);
    FORM("(A - B)", a - b);
    FORM("(A * B)", a * b);
    FORM("(A / B)", a / b);
    FORM("(1 - A)", 1 - a);
    FORM("(1 + A)", 1 + a);
    FORM("(-A)", -a);
    FORM("(3 * A - B / 3)", 3 * a - b / 3);
    FORM("(A * B / A)", b);
    FORM("(A + B - A)", b);
    FORM("(A / (A + B))", a / (a + b));
    FORM("(1 - A / (A + B))", b / (a + b));
    FORM("(1 / (1 + exp(A)))", 1 / (1 + expl(a)));
    FORM("(exp(A) / (1 + exp(A)))", 1 / (1 + expl(-a)));
    FORM("(B - B * exp(A))", -b * expm1l(a));
    FORM("(1 - (k + (1 - k) * pnorm(A)))", (1 - PARAMETER) * erfcl(a / sqrtl(2)) / 2);
    FORM("(A^2)", a * a);
    FORM("(A^-3)", 1 / (a * a * a));
    FORM("(abs(A)^B)", powl(fabsl(a), b));
    FORM("(exp(A)^1.5)", expl(1.5 * a));
    FORM("(abs(A)^-0.5)", 1 / sqrtl(fabsl(a)));
    FORM("(A < B ? A * A : -B)", a < b ? a * a : -b);
    FORM("((A >= 1 || !(B > 0) && A != B) * A)", (a >= 1 || (b <= 0 && a != b)) * a);
    FORM("exp(A)", expl(a));
    FORM("expm1(A)", expm1l(a));
    FORM("exp2(A)", exp2l(a));
    FORM("log(A * A)", logl(a * a));
    FORM("log(abs(A) / exp(B))", logl(fabsl(a)) - b);
    FORM("log(1 + exp(A))", log1pl(expl(a)));
    FORM("log(exp(A * A) - 1)", logl(expm1l(a * a)));
    FORM("log1p(A * A)", log1pl(a * a));
    FORM("log2(abs(A))", log2l(fabsl(a)));
    FORM("log10(abs(A))", log10l(fabsl(a)));
    FORM("xlogy(A, abs(B))", a * logl(fabsl(b)));
    FORM("xlog1py(A, -logistic(B))", -a * log1pl(expl(b)));
    FORM("sqrt(abs(A))", sqrtl(fabsl(a)));
    FORM("cbrt(A)", cbrtl(a));
    FORM("hypot(A, B)", hypotl(a, b));
    FORM("sin(A)", sinl(a));
    FORM("cos(A)", cosl(a));
    FORM("tan(A)", tanl(a));
    FORM("asin(tanh(A))", asinl(tanhl(a)));
    FORM("acos(erf(A))", acosl(erfl(a)));
    FORM("atan(A)", atanl(a));
    FORM("atan2(A, abs(B))", atan2l(a, fabsl(b)));
    FORM("sinh(A)", sinhl(a));
    FORM("cosh(A)", coshl(a));
    FORM("tanh(A)", tanhl(a));
    FORM("asinh(A)", asinhl(a));
    FORM("acosh(2 + A * A)", acoshl(2 + a * a));
    FORM("atanh(sin(A) / 2)", atanhl(sinl(a) / 2));
    FORM("erf(A)", erfl(a));
    FORM("erfc(A)", erfcl(a));
    FORM("logistic(A)", 1 / (1 + expl(-a)));
    FORM("pnorm(A)", erfcl(-a / sqrtl(2)) / 2);
    FORM("dnorm(-A)", expl(-a * a / 2) / sqrtl(2 * acosl(-1)));
    FORM("lgamma(abs(A))", lgammal(fabsl(a)));
    FORM("tgamma(abs(A))", tgammal(fabsl(a)));
    FORM("min(A, B)", fminl(a, b));
    FORM("max(A, B)", fmaxl(a, b));
    FORM("copysign(A, B)", copysignl(a, b));
    FORM("fmod(A, 0.37 * B)", fmodl(a, 0.37 * b));
    FORM("(floor(A) + ceil(B) * round(A) - trunc(B) * A)",
         floorl(a) + ceill(b) * roundl(a) - truncl(b) * a);
    return (form){NULL, 0};
}

/* The leaves are eta, y, the parameter k and a number. Each later node takes the one before it and
 * any other, so operands are often shared. */
typedef struct tree {
    int form[NODES], a[NODES], b[NODES];
} tree;

/* Tree `serial` ends in form `serial`, so that every form is tried. */
static tree grow(int serial) {
    int forms = 1;
    while (form_at(forms, 1, 1).text) forms++;
    tree t = {0};
    for (int k = LEAVES; k < NODES; k++) {
        int last = k == LEAVES ? 0 : k - 1, other = (int)gsl_rng_uniform_int(rng, (unsigned)k);
        t.form[k] =
            k == NODES - 1 ? serial % forms : (int)gsl_rng_uniform_int(rng, (unsigned)forms);
        bool swap = strchr(form_at(t.form[k], 1, 1).text, 'B') && gsl_rng_uniform(rng) < 0.5;
        if (other == last) other = 1;
        t.a[k] = swap ? other : last;
        t.b[k] = swap ? last : other;
    }
    return t;
}

/* NaN where a node is so large or small that doubles would lose digits. */
static long double evaluate(const tree *t, long double eta, double y) {
    long double values[NODES] = {eta, y, PARAMETER, 1.3};
    for (int k = LEAVES; k < NODES; k++) {
        values[k] = form_at(t->form[k], values[t->a[k]], values[t->b[k]]).value;
        if (!(fabsl(values[k]) > 1e-2 && fabsl(values[k]) < 20)) return NAN;
    }
    return values[NODES - 1];
}

static const char *keep(char *text) {
    ck_assert_ptr_nonnull(text);
    defer(pirls_free, text);
    return text;
}

static const char *spell(const tree *t) {
    const char *texts[NODES] = {"eta", "y", "k", "1.3"};
    for (int k = LEAVES; k < NODES; k++) {
        pirls_text text = {0};
        for (const char *c = form_at(t->form[k], 1, 1).text; *c; c++)
            if (*c == 'A' || *c == 'B')
                pirls_text_append(&text, texts[*c == 'A' ? t->a[k] : t->b[k]]);
            else
                pirls_text_format(&text, "%c", *c);
        texts[k] = keep(pirls_text_finish(&text));
    }
    return texts[NODES - 1];
}

/* One family for many deviances, to save compilations: the prior weight, from 1, picks one. */
static pirls_family *compile_together(const char *const *deviances, int count) {
    pirls_text body = {0};
    for (int k = 0; k < count; k++) {
        pirls_spec spec = with_param(expression_spec("eta", deviances[k], NULL), "k", PARAMETER);
        char *code = NULL;
        ASSERT_OK(pirls_expression_body(&spec, &code, NULL, &error));
        pirls_text_format(&body, "if (wp == %d) {\n%s}\n", k + 1, keep(code));
    }
    return make_spec_family(with_param(body_spec(keep(pirls_text_finish(&body))), "k", PARAMETER));
}

/* Five-point differences: the value, the first derivative and the second. */
static void difference(const tree *t, double eta, double y, long double h, double out[3]) {
    long double f[5];
    for (int k = 0; k < 5; k++) f[k] = evaluate(t, eta + (k - 2) * h, y);
    out[0] = (double)f[2];
    out[1] = (double)((8 * (f[3] - f[1]) - (f[4] - f[0])) / (12 * h));
    out[2] = (double)((16 * (f[3] + f[1]) - (f[4] + f[0]) - 30 * f[2]) / (12 * h * h));
}

/* False if two steps disagree, as they do near a kink or a pole. */
static bool check_point(const tree *t, const char *text, double eta, double y,
                        const double got[3]) {
    double coarse[3], fine[3];
    difference(t, eta, y, 0x1p-10L, coarse);
    difference(t, eta, y, 0x1p-11L, fine);
    double scale = 1 + fabs(fine[0]) + fabs(fine[1]) + fabs(fine[2]);
    if (!(fabs(coarse[1] - fine[1]) + fabs(coarse[2] - fine[2]) < 2e-8 * scale)) return false;
    for (int order = 0; order < 3; order++)
        ck_assert_msg(fabs(got[order] - fine[order]) <= (order ? 1e-7 : 1e-10) * scale,
                      "%.1500s at eta = %.17g, y = %.17g: derivative %d is %.17g, not %.17g", text,
                      eta, y, order, got[order], fine[order]);
    return true;
}

TEST_IN(random_expressions_have_the_right_derivatives, PART_REFERENCE, 4) {
    enum { ROWS = TREES * POINTS };
    gsl_rng_set(rng, 100 + (unsigned)_i);
    tree trees[TREES];
    const char *texts[TREES];
    for (int k = 0; k < TREES; k++) {
        trees[k] = grow(_i * TREES + k);
        texts[k] = spell(&trees[k]);
    }
    double eta[ROWS], y[ROWS], w[ROWS];
    for (int i = 0; i < ROWS; i++) {
        eta[i] = gsl_ran_flat(rng, -2, 2);
        y[i] = gsl_ran_flat(rng, -2, 2);
        w[i] = 1 + i % TREES;
    }
    pirls_rows rows =
        evaluate_rows(compile_together(texts, TREES), PIRLS_OBSERVED, ROWS, eta, y, w);
    int checked = 0;
    for (int i = 0; i < ROWS; i++) {
        double got[] = {rows.dev[i] / w[i], -2 * rows.grad_eta[i] / w[i],
                        2 * rows.w_hessian[i] / w[i]};
        checked += check_point(&trees[i % TREES], texts[i % TREES], eta[i], y[i], got);
    }
    ck_assert_int_gt(checked, ROWS / 2);
}

/* The C library has no long double form of these. */
BACKEND_TEST(polygamma_derivatives_match_gsl) {
    const char *const texts[] = {"digamma(eta)", "trigamma(eta)"};
    const double eta[] = {0.01, 0.01, 0.7, 0.7, 4, 4, 300, 300}, w[] = {1, 2, 1, 2, 1, 2, 1, 2};
    pirls_rows rows = evaluate_rows(compile_together(texts, 2), PIRLS_OBSERVED, 8, eta, eta, w);
    for (int i = 0; i < 8; i++) {
        ASSERT_NEAR(-2 * rows.grad_eta[i] / w[i] / gsl_sf_psi_n(i % 2 + 1, eta[i]), 1, 1e-12);
        ASSERT_NEAR(2 * rows.w_hessian[i] / w[i] / gsl_sf_psi_n(i % 2 + 2, eta[i]), 1, 1e-12);
    }
}
