/* Where Z'WZ has entries once the groups of a roster are eliminated. The effects of the other terms
 * are the rest, and all those that meet in a group are joined. */
#ifndef PIRLS_MIXED_PATTERN_H
#define PIRLS_MIXED_PATTERN_H

#include "linalg/arrow.h"
#include "pass/roster.h"

/* One of the rest in one group. Its product with leading term t is number
 * first_entry + t * entry_count + `at` of the roster's. */
typedef struct pirls_entry {
    int32_t line, at;
} pirls_entry;

/* The same, as seen from its line of the arrow. */
typedef struct pirls_meeting {
    int32_t group, entry;
} pirls_meeting;

typedef struct pirls_pattern {
    int64_t grouped; /* the effects before the rest */
    int32_t *lines;  /* of the arrow, for each of the rest */
    int64_t first_entry, entry_count;
    int32_t *starts; /* of each group's entries, which are in the order of their lines */
    pirls_entry *entries;
    int32_t *meeting_starts; /* by line */
    pirls_meeting *meetings;
    double pairs; /* of entries within a group, in all */
} pirls_pattern;

/* Finds the pattern, and allocates the arrow that suits it best. Both are to be freed whatever this
 * returns. */
pirls_status pirls_pattern_find(pirls_pattern *pattern, const pirls_roster *roster,
                                pirls_arrow *arrow, pirls_error *error);
void pirls_pattern_free(pirls_pattern *pattern);

#endif
