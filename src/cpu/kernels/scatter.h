/* Reading and updating tables by the cells of factors. */

INLINE void gather_some(int count, const uint32_t *const *cell, const double *coefficient, int rows,
                        double *restrict out) {
    for (int i = 0; i < rows; i++) {
        double sum = out[i];
        EACH(f, count) sum += coefficient[cell[f][i]];
        out[i] = sum;
    }
}

static TARGET void gather(const uint32_t *const *cell, const double *const *number, int factors,
                          const double *coefficient, int rows, double *out) {
    for (int f = 0; f < factors;) {
        int plain = 0;
        while (plain < 6 && f + plain < factors && !number[f + plain]) plain++;
        EACH(k, 6) if (plain == k + 1) gather_some(k + 1, cell + f, coefficient, rows, out);
        if (plain == 0)
            for (int i = 0; i < rows; i++) out[i] += number[f][i] * coefficient[cell[f][i]];
        f += plain ? plain : 1;
    }
}

static TARGET void interleave(const double *const a[4], const double *const b[4], int rows,
                              double *out) {
    for (int64_t i = 0; i < rows; i += 4) {
        quad product[4];
        EACH(k, 4) product[k] = QUAD(a[k] + i) * QUAD(b[k] + i);
        store_transposed(product, out + 4 * i, 4);
    }
}

static TARGET void locate(uint32_t base, uint32_t step, const uint32_t *line, const uint32_t *place,
                          int rows, uint32_t *index) {
    typedef uint32_t words __attribute__((vector_size(8 * LANES), aligned(4), may_alias));
    for (int i = 0; i < rows; i += 2 * LANES) {
        words at = base + step * *(const words *)(line + i);
        if (place) at += *(const words *)(place + i);
        *(words *)(index + i) = at;
    }
}

/* Where rows in a run share a cell, each update waits for the one before to be stored and loaded
 * again. Several tables in one loop fill that wait with one another's work. */
INLINE void scatter_some(int count, bool quads, const pirls_scatters *scatters, int rows,
                         double *table) {
    const double *source[PIRLS_SCATTERS];
    EACH(k, count) source[k] = scatters->source[k];
    for (int64_t i = 0; i < rows; i++) EACH(k, count) {
            double *target = table + scatters->index[k][i];
            if (quads)
                QUAD(target) += QUAD(source[k] + 4 * i);
            else
                *target += source[k][i];
        }
}

static TARGET void scatter(const pirls_scatters *scatters, int rows, double *table) {
    EACH(k, PIRLS_SCATTERS) {
        if (scatters->count == k + 1) scatter_some(k + 1, false, scatters, rows, table);
    }
}

static TARGET void scatter_quads(const pirls_scatters *scatters, int rows, double *table) {
    EACH(k, PIRLS_SCATTERS) {
        if (scatters->count == k + 1) scatter_some(k + 1, true, scatters, rows, table);
    }
}
