/* Part of tile_simd.c: the two passes in extended range, which is right for any model. */

/* As struct gp_extended, except that a mantissa may be a few powers of 2 from 1. */
struct extended {
    gp_reals mantissa;
    gp_reals exponent;
};

GP_INLINE struct extended product(struct extended left, struct extended right)
{
    return (struct extended){left.mantissa * right.mantissa, left.exponent + right.exponent};
}

GP_INLINE struct extended transition(const struct gp_hmm_chain *chain, int from, int to)
{
    const struct gp_extended entry = chain->exact_transitions[from * chain->stride + to];
    return (struct extended){gp_vector_splat(entry.mantissa), gp_vector_splat(entry.exponent)};
}

/* Adds up the terms, and writes each one's share of the sum unless `shares` is null. */
GP_INLINE struct extended add_terms(const struct extended *terms, int count, gp_reals *shares)
{
    const gp_reals zero = gp_vector_splat(0);
    gp_reals top = terms[0].exponent;
    gp_reals sum = zero;
    for (int index = 1; index < count; index++) {
        top = gp_vector_larger(terms[index].exponent, top);
    }
    for (int index = 0; index < count; index++) {
        /* As in gp_power_of_two. */
        const gp_reals exponent =
            gp_vector_larger(terms[index].exponent - top, gp_vector_splat(-1023));
        const gp_reals term =
            terms[index].mantissa *
            gp_vector_from_bits(gp_vector_to_bits(exponent + (0x1p52 + 1023)) << 52);
        sum += term;
        if (shares) {
            shares[index] = term;
        }
    }
    const gp_reals inverse = gp_vector_if_greater(sum, zero, 1 / sum, zero);
    for (int index = 0; index < count && shares; index++) {
        shares[index] *= inverse;
    }
    const gp_bits biased = gp_vector_to_bits(sum) >> 52;
    return (struct extended){
        sum * gp_vector_from_bits((2046 - biased) << 52),
        top + (gp_vector_from_bits(biased | gp_to_bits(0x1p52)) - (0x1p52 + 1023))};
}

/* Multiplies a row by a step's likelihoods, and takes out the largest exponent, which it returns.
 */
GP_INLINE gp_reals weigh_row(struct extended *row, const struct block *block, int step, int states)
{
    gp_reals top = gp_vector_splat(-INFINITY);
    for (int state = 0; state < states; state++) {
        const int index = state * BLOCK + step;
        row[state] = product(
            row[state], (struct extended){block->factors[index], block->factor_exponents[index]});
        top = gp_vector_larger(row[state].exponent, top);
    }
    top = gp_vector_if_greater(top, gp_vector_splat(-INFINITY), top, gp_vector_splat(0));
    for (int state = 0; state < states; state++) {
        row[state].exponent -= top;
    }
    return top;
}

/* As gp_extended_exp, of each log-likelihood over its scale. */
static void emit_extended_values(struct lanes *lanes, int start)
{
    const struct block block = block_at(lanes, start);
    const gp_reals zero = gp_vector_splat(0);
    const int states = lanes->chain->states;
    gather_block(lanes, start);
    gp_hmm_column_logs(&lanes->chain->emitter, lanes->columns, BLOCK, block.factors);
    gp_hmm_find_scales(block.factors, states, BLOCK, &lanes->scales);
    for (int index = 0; index < states * BLOCK; index++) {
        const gp_reals logarithm = block.factors[index] - lanes->scales.logs[index % BLOCK];
        const gp_reals power = gp_vector_floor(logarithm * (1 / GP_LN2) + 0.5);
        const gp_reals rest =
            gp_vector_fma(power, gp_vector_splat(-GP_LN2_REST),
                          gp_vector_fma(power, gp_vector_splat(-GP_LN2), logarithm));
        const gp_reals mantissa =
            gp_vector_exp(gp_vector_if_greater(logarithm, gp_vector_splat(-1e15), rest, zero));
        block.factors[index] =
            gp_vector_if_greater(power, gp_vector_splat(-INFINITY), mantissa, zero);
        block.factor_exponents[index] = power;
    }
}

static void emit_extended_symbols(const struct lanes *lanes, int start)
{
    const struct block block = block_at(lanes, start);
    const int states = lanes->chain->states;
    uint64_t symbols[BLOCK][GP_LANES];
    gather_symbols(lanes, start, symbols);
    for (int index = 0; index < states * BLOCK; index++) {
        const struct gp_extended *column = lanes->chain->exact_by_symbol + index / BLOCK;
        const gp_bits rows = gp_vector_multiply_halves(*(gp_bits *)symbols[index % BLOCK],
                                                       gp_vector_splat_bits(2 * (uint64_t)states));
        block.factors[index] = gp_vector_gather(&column->mantissa, rows);
        block.factor_exponents[index] = gp_vector_gather(&column->exponent, rows);
    }
}

static void decode_rows(const gp_reals *rows, int states, struct extended *decoded)
{
    for (int state = 0; state < states; state++) {
        for (int lane = 0; lane < GP_LANES; lane++) {
            const struct gp_extended entry = gp_hmm_decode(rows[state][lane]);
            decoded[state].mantissa[lane] = entry.mantissa;
            decoded[state].exponent[lane] = entry.exponent;
        }
    }
}

/* Gives the sum of `row` to the tiles that end at this step, and do or do not overlap. */
static void keep_totals(const struct lanes *lanes, int step, bool overlaps,
                        const struct extended *row)
{
    const struct extended total = add_terms(row, lanes->chain->states, NULL);
    for (size_t lane = 0; lane < lanes->job->count; lane++) {
        struct gp_hmm_tile *tile = &lanes->job->tiles[lane];
        if (lanes->length[lane] == step + 1 && tile->overlaps == overlaps) {
            tile->total =
                gp_extend(total.mantissa[lane], total.exponent[lane] + lanes->power[lane]);
            tile->underflow = false;
        }
    }
}

static void forward_extended(struct lanes *lanes, int start, struct extended *row)
{
    const struct block block = block_at(lanes, start);
    const int states = lanes->chain->states;
    for (int step = 0; step < steps_in_block(lanes->longest, start); step++) {
        const bool ends = lanes->endings[start / BLOCK] >> step & 1;
        struct extended alpha[MAX_N];
        struct extended terms[MAX_N];
        memcpy(alpha, row, states * sizeof *row);
        if (ends) {
            keep_totals(lanes, start + step, true, row);
        }
        lanes->power += lanes->scales.powers[step] + weigh_row(alpha, &block, step, states);
        if (ends) {
            keep_totals(lanes, start + step, false, alpha);
        }
        for (int to = 0; to < states; to++) {
            block.weights[to * BLOCK + step] = alpha[to].mantissa;
            block.exponents[to * BLOCK + step] = alpha[to].exponent;
            for (int from = 0; from < states; from++) {
                terms[from] = product(alpha[from], transition(lanes->chain, from, to));
            }
            row[to] = add_terms(terms, states, NULL);
        }
    }
}

/* A lane's beta is 0 until its tile's last step is reached, so until then it counts nothing. */
static void backward_extended(struct lanes *lanes)
{
    const int states = lanes->chain->states;
    struct extended last[MAX_N];
    struct extended beta[MAX_N];
    gp_reals shares[MAX_N][MAX_N] = {0}; /* of each next state, given a state and all the steps */
    decode_rows(lanes->last_backward, states, last);
    decode_rows(shares[0], states, beta);
    for (int step = lanes->longest; step-- > 0;) {
        const struct block block = block_at(lanes, step);
        const gp_mask begins = lanes->length == step + 1;
        struct extended terms[MAX_N];
        struct extended after[MAX_N];
        gp_reals weights[MAX_N];
        for (int state = 0; state < states; state++) {
            const int index = state * BLOCK + step % BLOCK;
            after[state].mantissa =
                gp_vector_select(begins, last[state].mantissa, beta[state].mantissa);
            after[state].exponent =
                gp_vector_select(begins, last[state].exponent, beta[state].exponent);
            terms[state] = product(after[state],
                                   (struct extended){block.weights[index], block.exponents[index]});
        }
        add_terms(terms, states, weights);
        weigh_row(after, &block, step % BLOCK, states);
        for (int from = 0; from < states; from++) {
            block.weights[from * BLOCK + step % BLOCK] = weights[from];
            for (int to = 0; to < states; to++) {
                lanes->pairs[from][to] += weights[from] * shares[from][to];
                terms[to] = product(after[to], transition(lanes->chain, from, to));
            }
            beta[from] = add_terms(terms, states, shares[from]);
        }
    }
}

static void run_extended(struct lanes *lanes)
{
    struct extended row[MAX_N];
    decode_rows(lanes->vector, lanes->chain->states, row);
    for (int start = 0; start < lanes->longest; start += BLOCK) {
        if (lanes->job->steps.symbols) {
            emit_extended_symbols(lanes, start);
        } else {
            emit_extended_values(lanes, start);
        }
        forward_extended(lanes, start, row);
    }
    if (has_outputs(lanes->job)) {
        backward_extended(lanes);
    }
}
