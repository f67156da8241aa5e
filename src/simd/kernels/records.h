/* Writing rows as records, and adding those to a table that is far larger than the cache. */

static TARGET void deal(const double *const *columns, int quads, const double *w, int rows,
                        const uint32_t *at, double *out) {
    for (int64_t i = 0; i < rows; i += 4) {
        const quad weight = QUAD(w + i);
        double *record[4];
        EACH (k, 4) record[k] = out + at[i + k];
        for (int64_t j = 0; j < 4 * (int64_t)quads; j += 4) {
            quad in[4], turned[4];
            EACH (k, 4) in[k] = QUAD(columns[j + k] + i);
            EACH (k, 4)
                if (j > 0 || k == 3) in[k] *= weight;
            store_transposed(in, (double *)turned, 4);
            EACH (k, 4) QUAD(record[k] + j) = turned[k];
        }
    }
}

INLINE pirls_record header_of(const double *record) {
    pirls_record header;
    memcpy(&header, record, sizeof header);
    return header;
}

INLINE int64_t place_of(const double *pair) {
    int64_t place = 0;
    memcpy(&place, pair, sizeof place);
    return place;
}

INLINE void foresee_record(const pirls_ledger *ledger, const double *record, const double *table) {
    const pirls_record header = header_of(record);
    const double *line = table + header.cell * ledger->pitch;
    for (const pirls_ledger_run *run = ledger->runs; run < ledger->runs + ledger->run_count;
         run++) {
        for (int j = 0; j < run->length - 1; j += 8) __builtin_prefetch(line + run->to + j, 0, 2);
        __builtin_prefetch(line + run->to + run->length - 1, 0, 2);
    }
    for (uint32_t k = ledger->head; k < header.length; k += 2)
        __builtin_prefetch(line + place_of(record + k), 0, 2);
}

INLINE void add_record(const pirls_ledger *ledger, const double *record, double *table) {
    const pirls_record header = header_of(record);
    double *line = table + header.cell * ledger->pitch;
    for (const pirls_ledger_run *run = ledger->runs; run < ledger->runs + ledger->run_count;
         run++) {
        const double *from = record + run->from;
        double *to = line + run->to;
        int64_t j = 0, length = run->length;
        for (; j + 4 <= length; j += 4) QUAD(to + j) += QUAD(from + j);
        for (; j < length; j++) to[j] += from[j];
    }
    for (uint32_t k = ledger->head; k < header.length; k += 2)
        line[place_of(record + k)] += record[k + 1];
}

/* A record waits in a queue while its lines of the table arrive. */
static TARGET void deposit(const pirls_ledger *shared, const pirls_span *spans, int count,
                           double *table) {
    enum { QUEUE = 32, FIRST_BYTES = 8 * PIRLS_CACHE_LINE };
    const pirls_ledger ledger = *shared;
    const double *queue[QUEUE];
    uint64_t seen = 0;
    for (const pirls_span *span = spans; span < spans + count; span++) {
        for (int k = 0; span + 1 < spans + count && k < FIRST_BYTES; k += PIRLS_CACHE_LINE)
            __builtin_prefetch(span[1].start + k);
        for (const double *record = (const double *)span->start; record < (const double *)span->end;
             record += header_of(record).length, seen++) {
            foresee_record(&ledger, record, table);
            if (seen >= QUEUE) add_record(&ledger, queue[seen % QUEUE], table);
            queue[seen % QUEUE] = record;
        }
    }
    for (uint64_t k = seen < QUEUE ? 0 : seen - QUEUE; k < seen; k++)
        add_record(&ledger, queue[k % QUEUE], table);
}
