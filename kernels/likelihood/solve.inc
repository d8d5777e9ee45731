/* Part of newton.h: the linear system of a Newton step. With J the Jacobian of the expected counts,
 * W the bins' weights count / expected^2, and D the diagonal of the rest of the Hessian, the step d
 * solves (D + J'WJ) d = -gradient. The gradient is c + J'r, with c the constraints' part and r the
 * bins' residuals. Here that is written with one more unknown for each bin, its multiplier y, which
 * is the residual that the step predicts:
 *
 *     D d + J' y  = -c
 *     J d - y / W = -r / W
 *
 * Parameters and bins are then nodes of one graph, which may be eliminated in any order without
 * pivoting. Bins first leaves a dense core of parameters; parameters first leaves a core of bins,
 * which is Woodbury's identity. The plan has chosen the cheaper.
 *
 * `pivots` comes with the diagonal, and `solution` with the right side. */

struct NAME(fit_tile) {
    REAL entries[GP_FIT_TILE][GP_FIT_TILE];
};

/* Entry (i, j) is the sum over k of weights[k] left[i][k] right[j][k]. */
GP_INLINE struct NAME(fit_tile)
    NAME(multiply_tile)(const REAL *left, uint32_t left_pitch, const REAL *right,
                        uint32_t right_pitch, const REAL *weights, uint32_t count)
{
    struct NAME(fit_tile) tile = {{{K(0)}}};
    for (uint32_t k = 0; k < count; k++) {
        GP_UNROLL
        for (uint32_t i = 0; i < GP_FIT_TILE; i++) {
            const REAL weighted = weights[AT(k)] * left[AT(i * left_pitch) + AT(k)];
            GP_UNROLL
            for (uint32_t j = 0; j < GP_FIT_TILE; j++) {
                const REAL other = right[AT(j * right_pitch) + AT(k)];
                tile.entries[i][j] = NAME(fma)(weighted, other, tile.entries[i][j]);
            }
        }
    }
    return tile;
}

GP_INLINE REAL NAME(fit_dot)(const REAL *left, const REAL *right, uint32_t count)
{
    REAL sum = K(0);
    for (uint32_t k = 0; k < count; k++) {
        sum = NAME(fma)(left[AT(k)], right[AT(k)], sum);
    }
    return sum;
}

/* Turns a node's pivot into its inverse, and divides its right side by the pivot. */
GP_INLINE void NAME(invert_pivot)(const struct gp_fit_plan *plan, REAL *work, uint32_t node)
{
    const REAL inverse = 1.0 / work[AT(plan->at.pivots + node)];
    work[AT(plan->at.pivots + node)] = inverse;
    work[AT(plan->at.solution + node)] *= inverse;
}

GP_INLINE void NAME(eliminate_leaves)(const struct gp_fit_plan *plan, REAL *work)
{
    REAL *pivots = work + AT(plan->at.pivots);
    REAL *solution = work + AT(plan->at.solution);
    for (uint32_t leaf = 0; leaf < plan->leaf_count; leaf++) {
        /* A bin may have several leaves, so one member takes them all. */
        const uint32_t bin = plan->leaf_bins[leaf];
        if ((bin & (GP_TEAM_SIZE - 1)) != GP_TEAM_RANK) {
            continue;
        }
        const REAL entry = work[AT(plan->at.jacobian + leaf)];
        NAME(invert_pivot)(plan, work, leaf);
        pivots[AT(bin)] -= entry * entry * pivots[AT(leaf)];
        solution[AT(bin)] -= entry * solution[AT(leaf)];
    }
}

/* The core starts as its diagonal. Padding gets a pivot of 1 and no neighbours. */
GP_INLINE void NAME(start_core)(const struct gp_fit_plan *plan, REAL *work)
{
    REAL *core = work + AT(plan->at.core);
    GP_TEAM_FOR (row, plan->core_size) {
        const uint32_t node = plan->first_core_node + row;
        const struct gp_fit_row place = plan->rows[row];
        for (uint32_t column = place.first; column < row; column++) {
            core[AT(place.origin + column)] = K(0);
        }
        if (node >= plan->parameter_count + plan->bin_count) {
            work[AT(plan->at.pivots + node)] = K(1);
            work[AT(plan->at.solution + node)] = K(0);
        }
        core[AT(place.origin + row)] = work[AT(plan->at.pivots + node)];
    }
}

GP_INLINE void NAME(subtract_tile)(const struct gp_fit_plan *plan, REAL *work,
                                   const struct gp_fit_panel *panel, uint32_t top, uint32_t left)
{
    const uint32_t *columns = plan->panel_columns + panel->first_column;
    const uint32_t rows = panel->rows;
    const uint32_t width = panel->columns;
    const REAL *block = work + AT(plan->at.jacobian + panel->first_slot);
    REAL *core = work + AT(plan->at.core);
    const struct NAME(fit_tile) tile =
        NAME(multiply_tile)(block + AT(top * rows), rows, block + AT(left * rows), rows,
                            work + AT(plan->at.pivots + panel->first_node), rows);
    GP_UNROLL
    for (uint32_t i = 0; i < GP_FIT_TILE; i++) {
        if (top + i < width) {
            REAL *row = core + AT(plan->rows[columns[top + i]].origin);
            GP_UNROLL
            for (uint32_t j = 0; j < GP_FIT_TILE; j++) {
                if (left + j <= top + i) {
                    row[AT(columns[left + j])] -= tile.entries[i][j];
                }
            }
        }
    }
}

GP_INLINE void NAME(eliminate_panel)(const struct gp_fit_plan *plan, REAL *work,
                                     const struct gp_fit_panel *panel)
{
    const REAL *block = work + AT(plan->at.jacobian + panel->first_slot);
    REAL *solution = work + AT(plan->at.solution);
    GP_TEAM_FOR (column, panel->columns) {
        solution[AT(plan->first_core_node + plan->panel_columns[panel->first_column + column])] -=
            NAME(fit_dot)(block + AT(column * panel->rows), solution + AT(panel->first_node),
                          panel->rows);
    }
    /* The members take the lower triangle's tiles in turn, from row to row. */
    uint32_t left = GP_TEAM_RANK * GP_FIT_TILE;
    for (uint32_t top = 0; top < panel->columns; top += GP_FIT_TILE) {
        for (; left <= top; left += GP_TEAM_SIZE * GP_FIT_TILE) {
            NAME(subtract_tile)(plan, work, panel, top, left);
        }
        left -= top + GP_FIT_TILE;
    }
}

/* One tile of the core's factorisation U diag(1 / U[i][i]) U', where U is lower triangular and
 * overwrites the core. The inverses of its diagonal go to `pivots`. */
GP_INLINE void NAME(factor_tile)(const struct gp_fit_plan *plan, REAL *work, uint32_t top,
                                 uint32_t left, bool is_diagonal)
{
    const struct gp_fit_row below = plan->rows[top];
    const struct gp_fit_row above = plan->rows[left];
    const uint32_t pitch = top + GP_FIT_TILE - below.first;
    const uint32_t above_pitch = left + GP_FIT_TILE - above.first;
    const uint32_t first = below.first > above.first ? below.first : above.first;
    REAL *rows = work + AT(plan->at.core + below.origin);
    const REAL *rows_above = work + AT(plan->at.core + above.origin);
    REAL *inverses = work + AT(plan->at.pivots + plan->first_core_node);
    struct NAME(fit_tile) tile =
        NAME(multiply_tile)(rows + AT(first), pitch, rows_above + AT(first), above_pitch,
                            inverses + AT(first), left - first);
    GP_UNROLL
    for (uint32_t j = 0; j < GP_FIT_TILE; j++) {
        GP_UNROLL
        for (uint32_t i = is_diagonal ? j : 0; i < GP_FIT_TILE; i++) {
            tile.entries[i][j] = rows[AT(i * pitch + left + j)] - tile.entries[i][j];
            rows[AT(i * pitch + left + j)] = tile.entries[i][j];
        }
        if (is_diagonal) {
            inverses[AT(left + j)] = 1.0 / tile.entries[j][j];
        }
        GP_UNROLL
        for (uint32_t later = j + 1; later < GP_FIT_TILE; later++) {
            const REAL ratio =
                rows_above[AT(later * above_pitch + left + j)] * inverses[AT(left + j)];
            GP_UNROLL
            for (uint32_t i = 0; i < GP_FIT_TILE; i++) {
                tile.entries[i][later] =
                    NAME(fma)(tile.entries[i][j], ratio, tile.entries[i][later]);
            }
        }
    }
}

/* Forward substitution for one tile's rows. */
GP_INLINE void NAME(substitute_tile)(const struct gp_fit_plan *plan, REAL *work, uint32_t top)
{
    const REAL *core = work + AT(plan->at.core);
    REAL *solution = work + AT(plan->at.solution + plan->first_core_node);
    for (uint32_t row = top; row < top + GP_FIT_TILE; row++) {
        const struct gp_fit_row place = plan->rows[row];
        solution[AT(row)] -= NAME(fit_dot)(core + AT(place.origin + place.first),
                                           solution + AT(place.first), row - place.first);
        solution[AT(row)] *= work[AT(plan->at.pivots + plan->first_core_node + row)];
    }
}

/* Column after column. Member 0 makes each diagonal tile and the one below it, which the next
 * diagonal needs, so the team waits only once a column. */
GP_INLINE void NAME(factor_core)(const struct gp_fit_plan *plan, REAL *work)
{
    for (uint32_t left = 0; left < plan->core_size; left += GP_FIT_TILE) {
        if (GP_TEAM_RANK == 0) {
            NAME(factor_tile)(plan, work, left, left, true);
        }
        GP_TEAM_WAIT();
        for (uint32_t top = left + (GP_TEAM_RANK + 1) * GP_FIT_TILE; top < plan->core_size;
             top += GP_TEAM_SIZE * GP_FIT_TILE) {
            if (plan->rows[top].first <= left) {
                NAME(factor_tile)(plan, work, top, left, false);
            }
        }
        if (GP_TEAM_RANK == GP_TEAM_SIZE - 1) {
            NAME(substitute_tile)(plan, work, left);
        }
    }
    GP_TEAM_WAIT();
}

GP_INLINE void NAME(substitute_core)(const struct gp_fit_plan *plan, REAL *work)
{
    const REAL *core = work + AT(plan->at.core);
    const REAL *inverses = work + AT(plan->at.pivots + plan->first_core_node);
    REAL *solution = work + AT(plan->at.solution + plan->first_core_node);
    for (uint32_t row = plan->core_size; row-- > 0;) {
        const struct gp_fit_row place = plan->rows[row];
        const REAL known = solution[AT(row)];
        for (uint32_t column = place.first + GP_TEAM_RANK; column < row; column += GP_TEAM_SIZE) {
            solution[AT(column)] = NAME(fma)(-known * inverses[AT(column)],
                                             core[AT(place.origin + column)], solution[AT(column)]);
        }
        GP_TEAM_WAIT();
    }
}

GP_INLINE void NAME(substitute_panel)(const struct gp_fit_plan *plan, REAL *work,
                                      const struct gp_fit_panel *panel)
{
    const uint32_t *columns = plan->panel_columns + panel->first_column;
    const REAL *block = work + AT(plan->at.jacobian + panel->first_slot);
    const REAL *known = work + AT(plan->at.solution + plan->first_core_node);
    /* By node, so that small panels fall to different members. */
    for (uint32_t row = (GP_TEAM_RANK - panel->first_node) & (GP_TEAM_SIZE - 1); row < panel->rows;
         row += GP_TEAM_SIZE) {
        REAL sum = K(0);
        GP_LOAD_AHEAD
        for (uint32_t column = 0; column < panel->columns; column++) {
            sum = NAME(fma)(block[AT(column * panel->rows + row)], known[AT(columns[column])], sum);
        }
        const uint32_t node = panel->first_node + row;
        work[AT(plan->at.solution + node)] -= sum * work[AT(plan->at.pivots + node)];
    }
}

GP_INLINE void NAME(solve_newton_system)(const struct gp_fit_plan *plan, REAL *work)
{
    REAL *solution = work + AT(plan->at.solution);
    NAME(eliminate_leaves)(plan, work);
    GP_TEAM_WAIT();
    NAME(start_core)(plan, work);
    GP_TEAM_FOR (row, plan->first_core_node - plan->leaf_count) {
        NAME(invert_pivot)(plan, work, plan->leaf_count + row);
    }
    GP_TEAM_WAIT();
    for (uint32_t panel = 0; panel < plan->panel_count; panel++) {
        NAME(eliminate_panel)(plan, work, &plan->panels[panel]);
        GP_TEAM_WAIT();
    }
    NAME(factor_core)(plan, work);
    NAME(substitute_core)(plan, work);
    for (uint32_t panel = 0; panel < plan->panel_count; panel++) {
        NAME(substitute_panel)(plan, work, &plan->panels[panel]);
    }
    GP_TEAM_WAIT();
    GP_TEAM_FOR (leaf, plan->leaf_count) {
        solution[AT(leaf)] -= work[AT(plan->at.jacobian + leaf)] *
                              solution[AT(plan->leaf_bins[leaf])] *
                              work[AT(plan->at.pivots + leaf)];
    }
    GP_TEAM_WAIT();
}
