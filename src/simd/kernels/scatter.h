/* Reading and updating tables by the cells of factors. */

INLINE void gather_some(int count, const pirls_cells *cell, const double *coefficient, int rows,
                        double *out) {
    typedef double two __attribute__((vector_size(16), aligned(8), may_alias));
    for (int64_t i = 0; i < rows; i += 2) {
        two sum = *(two *)(out + i);
        EACH (f, count) sum += (two){coefficient[cell[f][i]], coefficient[cell[f][i + 1]]};
        *(two *)(out + i) = sum;
    }
}

static TARGET void gather(const pirls_cells *cell, int factors, const double *coefficient, int rows,
                          double *out) {
    for (; factors > 0; factors -= PIRLS_CROSSED, cell += PIRLS_CROSSED) {
        int count = factors < PIRLS_CROSSED ? factors : PIRLS_CROSSED;
        EACH (k, PIRLS_CROSSED)
            if (count == k + 1) gather_some(k + 1, cell, coefficient, rows, out);
    }
}

static TARGET void interleave(const double *const a[4], const double *const b[4], int rows,
                              double *out) {
    for (int64_t i = 0; i < rows; i += 4) {
        quad product[4];
        EACH (k, 4) product[k] = QUAD(a[k] + i) * QUAD(b[k] + i);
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
    EACH (k, count) source[k] = scatters->source[k];
    for (int64_t i = 0; i < rows; i++)
        EACH (k, count) {
            double *target = table + scatters->index[k][i];
            if (quads)
                QUAD(target) += QUAD(source[k] + 4 * i);
            else
                *target += source[k][i];
        }
}

static TARGET void scatter(const pirls_scatters *scatters, int rows, double *table) {
    EACH (k, PIRLS_SCATTERS) {
        if (scatters->count == k + 1) scatter_some(k + 1, false, scatters, rows, table);
    }
}

static TARGET void scatter_quads(const pirls_scatters *scatters, int rows, double *table) {
    EACH (k, PIRLS_SCATTERS) {
        if (scatters->count == k + 1) scatter_some(k + 1, true, scatters, rows, table);
    }
}

INLINE void cross_some(int count, bool pairs, const pirls_cross *cross, int rows) {
    const pirls_cross own = *cross;
    for (int64_t i = 0; i < rows; i++) {
        int64_t cell[PIRLS_CROSSED];
        double w = own.w[i];
        quad item = QUAD(own.quads + 4 * i);
        EACH (f, count) cell[f] = own.cell[f][i];
        EACH (f, count) {
            QUAD(own.vectors + 4 * cell[f]) += item;
            if (!pairs) continue;
            double *line = own.tables + (own.base[f] + own.step[f] * cell[f]);
            EACH (e, count)
                if (e < f) line[cell[e]] += w;
        }
    }
}

static TARGET void cross(const pirls_cross *cross, int rows) {
    EACH (k, PIRLS_CROSSED) {
        if (cross->count != k + 1) continue;
        if (cross->tables)
            cross_some(k + 1, true, cross, rows);
        else
            cross_some(k + 1, false, cross, rows);
    }
}
