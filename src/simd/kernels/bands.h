/* Sparse rows whose entries come in runs of four neighbouring cells, as those of B-splines do. */

static TARGET void band_products(const pirls_listed *x, int rows, const double *coefficient,
                                 double *out) {
    const pirls_listed own = *x;
    for (int64_t i = 0; i < rows; i++) {
        quad sum = {0};
        for (int64_t k = own.start[i], end = own.start[i + 1]; k < end; k += 4)
            sum += QUAD(own.value + k) * QUAD(coefficient + own.place[k]);
        out[i] += (sum[0] + sum[2]) + (sum[1] + sum[3]);
    }
}

static TARGET void band_quads(const pirls_listed *x, int rows, const double *quads, double *table) {
    const pirls_listed own = *x;
    for (int64_t i = 0; i < rows; i++) {
        quad item = QUAD(quads + 4 * i);
        for (int64_t k = own.start[i], end = own.start[i + 1]; k < end; k += 4) {
            double *target = table + (size_t)4 * own.place[k];
            EACH (lane, 4) QUAD(target + 4 * lane) += own.value[k + lane] * item;
        }
    }
}

static TARGET void band_gram(const pirls_listed *x, int rows, const double *w, double *table,
                             int64_t shift) {
    typedef int64_t mask __attribute__((vector_size(32)));
    static const mask within[] = {{-1}, {-1, -1}, {-1, -1, -1}, {-1, -1, -1, -1}};
    const pirls_listed own = *x;
    for (int64_t i = 0; i < rows; i++)
        for (int64_t first = own.start[i], k = first, end = own.start[i + 1]; k < end; k += 4) {
            int64_t cell = own.place[k];
            double *line[4], weighted[4];
            EACH (lane, 4) {
                line[lane] = table + (shift + pirls_bundle_line(0, cell + lane));
                weighted[lane] = w[i] * own.value[k + lane];
            }
            for (int64_t other = first; other < k; other += 4) {
                int64_t at = own.place[other];
                quad values = QUAD(own.value + other);
                EACH (lane, 4) QUAD(line[lane] + at) += weighted[lane] * values;
            }
            quad values = QUAD(own.value + k);
            EACH (lane, 4)
                QUAD(line[lane] + cell) += (quad)((mask)(weighted[lane] * values) & within[lane]);
        }
}
