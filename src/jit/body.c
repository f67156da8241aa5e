#include "jit/body.h"

#include <string.h>

#include "base/error.h"
#include "families/handle.h"

static const char reserved[] = PIRLS_ROW_OUTPUTS
    "eta_i eta_c y_i wp flags eta y eta_start loglik dispersion clamp_eta bernoulli_deviance "
    "bernoulli_z std_norm_cdf std_norm_pdf digamma trigamma "
    "NAN INFINITY HUGE_VAL NULL M_PI M_E M_LN2 M_SQRT2 M_SQRT1_2 DBL_EPSILON DBL_MIN DBL_MAX "
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl "
    "const const_cast constexpr continue decltype default defined delete do double dynamic_cast "
    "else enum explicit export extern false float for friend goto if inline int long mutable "
    "namespace new noexcept not not_eq nullptr operator or or_eq private protected public "
    "register reinterpret_cast restrict return short signed sizeof static static_assert "
    "static_cast struct switch template this thread_local throw true try typedef typeid typename "
    "typeof union unsigned using virtual void volatile wchar_t while xor xor_eq ";

/* The word's place in the list, or -1. */
static int find_word(const char *list, const char *word, size_t length) {
    for (int place = 0; *list; place++, list = strchr(list, ' ') + 1)
        if (strncmp(list, word, length) == 0 && list[length] == ' ') return place;
    return -1;
}

bool pirls_name_is_reserved(const char *name, size_t length) {
    return name[0] == '_' || strncmp(name, "pirls_", 6) == 0 || strncmp(name, "PIRLS_", 6) == 0 ||
           find_word(reserved, name, length) >= 0;
}

size_t pirls_word_length(const char *text) {
    return strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
}

bool pirls_is_word(const char *text) {
    size_t length = pirls_word_length(text);
    return length > 0 && length < PIRLS_NAME_SIZE && !text[length];
}

/* An open bracket, '#' for an open conditional directive, or '\n' for the line of a directive. */
typedef struct opening {
    char kind;
    int line;
} opening;

typedef struct scanner {
    const char *at, *outputs;
    int line;
    char last; /* the last character outside spaces and comments; '\n' at the start of a line */
    int depth;
    opening open[PIRLS_MAX_NESTING + 1]; /* from 1 */
    bool in_directive, has_macros;
    unsigned assigned, mentioned; /* bits by place in `outputs` */
    bool met_clamped, reads_clamped;
    pirls_text *undo;
    pirls_error *error;
} scanner;

#define REFUSE(s, format, ...)                                                                     \
    PIRLS_FAIL((s)->error, PIRLS_ERROR_COMPILE, "line %d of the body " format, __VA_ARGS__)

/* The length of a backslash that joins two lines, or 0. */
static size_t splice_length(const char *at) {
    if (*at != '\\') return 0;
    size_t blanks = strspn(at + 1, " \t\r");
    return at[1 + blanks] == '\n' ? blanks + 2 : 0;
}

/* Past spaces and comments. It stops at the end of a line, and at a comment left open. */
static const char *skip_blanks(const char *at) {
    for (;;) {
        at += strspn(at, " \t\r\f\v");
        const char *end = strncmp(at, "/*", 2) == 0 ? strstr(at + 2, "*/") : NULL;
        if (end)
            at = end + 2;
        else if (splice_length(at))
            at += splice_length(at);
        else
            break;
    }
    if (strncmp(at, "//", 2) == 0)
        while (*at && *at != '\n') at += splice_length(at) ? splice_length(at) : 1;
    return at;
}

static void move_to(scanner *s, const char *end) {
    for (; s->at < end; s->at++) s->line += *s->at == '\n';
}

static pirls_status push(scanner *s, char kind) {
    if (s->depth == PIRLS_MAX_NESTING)
        return PIRLS_FAIL(s->error, PIRLS_ERROR_LIMIT,
                          "line %d of the body is nested more than %d deep. Fix: give the inner "
                          "parts names of their own.",
                          s->line, PIRLS_MAX_NESTING);
    s->open[++s->depth] = (opening){kind, s->line};
    return PIRLS_OK;
}

static pirls_status refuse_open(const scanner *s) {
    opening last = s->open[s->depth];
    return REFUSE(s,
                  "has a `%c%s` that is not closed. Fix: balance the brackets in the body, in each "
                  "branch of an #if and in each macro.",
                  last.line, last.kind, last.kind == '#' ? "if" : "");
}

/* Closes an opening of `kind` by the `length` characters at the scanner. */
static pirls_status pop(scanner *s, char kind, size_t length) {
    char top = s->open[s->depth].kind;
    if (top == kind) {
        s->depth--;
        return PIRLS_OK;
    }
    if (top && strchr("([{", top)) return refuse_open(s);
    return REFUSE(
        s, "has a `%s%.*s` that closes nothing. Fix: remove it, or add what it should close.",
        s->line, kind == '#' ? "#" : "", (int)length, s->at);
}

static pirls_status scan_macro_name(scanner *s) {
    size_t length = pirls_word_length(s->at);
    if (pirls_name_is_reserved(s->at, length))
        return REFUSE(s, "redefines `%.*s`, which is reserved. Fix: give the macro another name.",
                      s->line, (int)length, s->at);
    if (length > 0) pirls_text_format(s->undo, "#undef %.*s\n", (int)length, s->at);
    s->has_macros = true;
    return PIRLS_OK;
}

static pirls_status scan_directive(scanner *s) {
    move_to(s, skip_blanks(s->at + 1));
    const char *name = s->at;
    size_t length = pirls_word_length(name);
    bool macro = find_word("define undef ", name, length) >= 0;
    bool opens = find_word("if ifdef ifndef elif else ", name, length) >= 0;
    bool closes = find_word("elif else endif ", name, length) >= 0;
    if (!macro && !opens && !closes && find_word("error ", name, length) < 0)
        return REFUSE(s,
                      "has the directive `#%.*s`, which a body may not use. Fix: remove it; the "
                      "math functions need no header.",
                      s->line, (int)length, name);
    if (closes) PIRLS_TRY(pop(s, '#', length));
    if (opens) PIRLS_TRY(push(s, '#'));
    move_to(s, skip_blanks(name + length));
    if (macro) PIRLS_TRY(scan_macro_name(s));
    s->in_directive = true;
    return push(s, '\n');
}

static pirls_status scan_word(scanner *s, size_t length) {
    const char *word = s->at, *next = skip_blanks(word + length);
    while (*next == '\n') next = skip_blanks(next + 1);
    bool assigned = next[0] == '=' && next[1] != '=';
    if (find_word("return ", word, length) >= 0)
        return REFUSE(s,
                      "has a `return`, which would skip the outputs. Fix: use if and else, so that "
                      "every row reaches the end of the body.",
                      s->line);
    int output = find_word(s->outputs, word, length);
    if (output >= 0) s->mentioned |= 1U << output;
    if (output >= 0 && (assigned || s->last == '&')) s->assigned |= 1U << output;
    if (!s->met_clamped && find_word("eta_c ", word, length) >= 0) {
        s->met_clamped = true;
        s->reads_clamped = !assigned;
    }
    s->at += length;
    return PIRLS_OK;
}

static void skip_literal(scanner *s) {
    const char *end = s->at + 1;
    while (*end && *end != '\n' && *end != *s->at) end += end[0] == '\\' && end[1] ? 2 : 1;
    move_to(s, *end == *s->at ? end + 1 : end);
}

static pirls_status end_line(scanner *s) {
    bool was_directive = s->in_directive;
    s->in_directive = false;
    return was_directive ? pop(s, '\n', 0) : PIRLS_OK;
}

static pirls_status scan_token(scanner *s) {
    char c = *s->at;
    size_t length = pirls_word_length(s->at);
    if (length > 0) return scan_word(s, length);
    if (c == '#' && s->last == '\n') return scan_directive(s);
    if (c == '"' || c == '\'') {
        skip_literal(s);
        return PIRLS_OK;
    }
    if (strncmp(s->at, "/*", 2) == 0)
        return REFUSE(s, "has a comment that is not closed. Fix: end it with */.", s->line);
    /* Other spellings of brackets, directives and words, which this scan would not see through. */
    if (find_word("<% %> %: ## ?? ", s->at, 2) >= 0)
        return REFUSE(s, "has `%.2s`, which a body may not use. Fix: write the code out plainly.",
                      s->line, s->at);
    if (c == '\n') PIRLS_TRY(end_line(s));
    if (strchr("([{", c)) PIRLS_TRY(push(s, c));
    if (strchr(")]}", c)) PIRLS_TRY(pop(s, c == ')' ? '(' : c == ']' ? '[' : '{', 1));
    move_to(s, s->at + 1);
    return PIRLS_OK;
}

static pirls_status check_outputs(const scanner *s) {
    unsigned set = s->has_macros ? s->mentioned : s->assigned; /* a macro may hide the `=` */
    char missing[2 * sizeof PIRLS_ROW_OUTPUTS] = "";
    size_t length = 0;
    for (const char *name = s->outputs; *name; name = strchr(name, ' ') + 1, set >>= 1) {
        if (set & 1) continue;
        if (length > 0) missing[length++] = ',', missing[length++] = ' ';
        for (const char *letter = name; *letter != ' '; letter++) missing[length++] = *letter;
    }
    if (length == 0) return PIRLS_OK;
    return PIRLS_FAIL(s->error, PIRLS_ERROR_COMPILE,
                      "the body never sets %s. Fix: assign every output of the row contract.",
                      missing);
}

pirls_status pirls_body_check(const char *body, const char *outputs, bool *reads_clamped,
                              pirls_text *undo, pirls_error *error) {
    scanner s = {
        .at = body, .outputs = outputs, .line = 1, .last = '\n', .undo = undo, .error = error};
    for (move_to(&s, skip_blanks(body)); *s.at; move_to(&s, skip_blanks(s.at))) {
        char first = *s.at;
        PIRLS_TRY(scan_token(&s));
        s.last = first;
    }
    PIRLS_TRY(end_line(&s));
    if (s.depth > 0) return refuse_open(&s);
    *reads_clamped = s.reads_clamped;
    return check_outputs(&s);
}
