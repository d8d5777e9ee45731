/* The melt's baseline: the textbook method on one core, in doubles, with FFTW for the bond and
 * plain Anderson mixing for w+. It takes the noise that gplangevin does, so the two can be
 * compared.
 *
 * usage: melt_fftw RESTART STEPS     prints the seconds a step, the evaluations a step, and H */
#include "kernels/melt/pointwise.h"
#include "lib/base/log.h"
#include "lib/jobs/melt/state.h"

#include <fftw3.h>
#include <stdio.h>
#include <stdlib.h>

enum { DEPTH = 10, SLOTS = DEPTH + 1, MAX_ITERATIONS = 199 };

static struct gp_melt_state state;
static size_t points;
static size_t modes;
static double *w_minus;
static double *w_plus;
static double *phi_minus;
static double *residual;
static double *bond;
static double *weights;
static double *forward;
static double *field;
static double *past_w;
static double *past_excess;
static fftw_complex *spectrum;
static fftw_plan there;
static fftw_plan back;
static double log_q;
static int evaluations;

static double *allocate(size_t count)
{
    double *values = fftw_alloc_real(count);
    if (!values) {
        abort();
    }
    return values;
}

static void prepare(void)
{
    const int *size = state.model.mesh.size;
    const size_t half = (size_t)size[2] / 2 + 1;
    points = (size_t)state.model.mesh.points;
    modes = points / size[2] * half;
    w_minus = state.fields;
    w_plus = state.fields + points;
    phi_minus = allocate(points);
    residual = allocate(points);
    bond = allocate(modes);
    weights = allocate(2 * points);
    forward = allocate(state.model.beads * points);
    field = allocate(points);
    past_w = allocate(SLOTS * points);
    past_excess = allocate(SLOTS * points);
    spectrum = (fftw_complex *)allocate(2 * modes);
    there = fftw_plan_dft_r2c(3, size, field, spectrum, FFTW_MEASURE);
    back = fftw_plan_dft_c2r(3, size, spectrum, field, FFTW_MEASURE);
    for (size_t mode = 0; mode < modes; mode++) {
        const double k =
            gp_melt_wave_number(&state.model, (int)(mode / half * size[2] + mode % half));
        bond[mode] = exp(-k * k / (6 * state.model.beads)) / (double)points;
    }
}

static void apply_bond(void)
{
    fftw_execute(there);
    for (size_t mode = 0; mode < modes; mode++) {
        spectrum[mode][0] *= bond[mode];
        spectrum[mode][1] *= bond[mode];
    }
    fftw_execute(back);
}

static void start_chain(void)
{
    for (size_t point = 0; point < points; point++) {
        field[point] = 1;
        phi_minus[point] = 0;
        residual[point] = 0;
    }
}

/* Returns the root mean square of phi+ - 1. */
static double evaluate(void)
{
    const int beads = state.model.beads;
    double total = 0;
    double square = 0;
    evaluations++;
    for (size_t point = 0; point < points; point++) {
        weights[point] = exp(-(w_plus[point] + w_minus[point]) / beads);
        weights[points + point] = exp(-(w_plus[point] - w_minus[point]) / beads);
    }
    start_chain();
    for (int bead = 0; bead < beads; bead++) {
        const double *weight = weights + (bead >= state.model.a_beads) * points;
        if (bead > 0) {
            apply_bond();
        }
        for (size_t point = 0; point < points; point++) {
            field[point] *= weight[point];
            forward[bead * points + point] = field[point];
        }
    }
    start_chain();
    for (int bead = beads - 1; bead >= 0; bead--) {
        const bool is_b = bead >= state.model.a_beads;
        for (size_t point = 0; point < points; point++) {
            const double density = field[point] * forward[bead * points + point];
            phi_minus[point] += is_b ? -density : density;
            residual[point] += density;
            field[point] *= weights[is_b * points + point];
        }
        if (bead > 0) {
            apply_bond();
        }
    }
    for (size_t point = 0; point < points; point++) {
        total += residual[point] / (double)points;
    }
    for (size_t point = 0; point < points; point++) {
        phi_minus[point] /= total;
        residual[point] = residual[point] / total - 1;
        square += residual[point] * residual[point];
    }
    log_q = log(total / beads);
    return sqrt(square / (double)points);
}

static void eliminate(int count, double system[DEPTH][SLOTS])
{
    for (int pivot = 0; pivot < count; pivot++) {
        for (int column = count; column >= pivot; column--) {
            system[pivot][column] /= system[pivot][pivot];
        }
        for (int row = 0; row < count; row++) {
            for (int column = count; row != pivot && column >= pivot; column--) {
                system[row][column] -= system[row][pivot] * system[pivot][column];
            }
        }
    }
}

/* The weights of the `count` iterates before the one in slot `newest`, into the last column. */
static void choose_weights(int newest, int count, double system[DEPTH][SLOTS])
{
    for (int row = 0; row < count; row++) {
        const double *left = past_excess + (newest + SLOTS - 1 - row) % SLOTS * points;
        for (int column = row; column <= count; column++) {
            const double *right = past_excess + (newest + SLOTS - 1 - column) % SLOTS * points;
            double sum = 0;
            for (size_t point = 0; point < points; point++) {
                sum += (left[point] - residual[point]) *
                       ((column < count ? right[point] : 0) - residual[point]);
            }
            system[row][column] = sum;
            if (column < count) {
                system[column][row] = sum;
            }
        }
    }
    eliminate(count, system);
}

static void mix(int iteration)
{
    const int newest = iteration % SLOTS;
    const int count = iteration - 1 < DEPTH ? iteration - 1 : DEPTH;
    const double gain = 1 - pow(0.9, iteration);
    const double *w = past_w + newest * points;
    double system[DEPTH][SLOTS];
    memcpy(past_w + newest * points, w_plus, points * sizeof *w_plus);
    memcpy(past_excess + newest * points, residual, points * sizeof *residual);
    choose_weights(newest, count, system);
    for (size_t point = 0; point < points; point++) {
        w_plus[point] += gain * residual[point];
    }
    for (int age = 0; age < count; age++) {
        const size_t first = (newest + SLOTS - 1 - age) % SLOTS * points;
        for (size_t point = 0; point < points; point++) {
            w_plus[point] +=
                system[age][count] * (past_w[first + point] - w[point] +
                                      gain * (past_excess[first + point] - residual[point]));
        }
    }
}

static bool solve(void)
{
    for (int iteration = 1; iteration <= MAX_ITERATIONS; iteration++) {
        if (evaluate() <= 1e-4) {
            return true;
        }
        mix(iteration);
    }
    return false;
}

static void move(uint64_t step)
{
    const struct gp_melt_model *model = &state.model;
    const uint64_t key = gp_random_key(state.seed, GP_DOMAIN_MELT_NOISE, 0);
    for (size_t point = 0; point < points; point++) {
        double earlier;
        double later;
        gp_melt_noise(key, (int)point, step, &earlier, &later);
        w_minus[point] +=
            model->sigma * (earlier + later) / 2 -
            model->time_step * (phi_minus[point] + 2 * w_minus[point] / model->bare_chi);
    }
}

int main(int argument_count, char **arguments)
{
    const long steps = argument_count == 3 ? strtol(arguments[2], NULL, 10) : 0;
    if (steps < 1 || gp_melt_state_load(&state, arguments[1]) != GP_OK) {
        fprintf(stderr, "usage: melt_fftw RESTART STEPS\n%s\n", gp_message());
        return 2;
    }
    prepare();
    bool converged = solve();
    const double started = gp_now();
    evaluations = 0;
    for (long step = 1; step <= steps && converged; step++) {
        move(gp_melt_steps_done(&state) + (uint64_t)step);
        converged = solve();
    }
    double energy = -log_q;
    for (size_t point = 0; point < points; point++) {
        energy += w_minus[point] * w_minus[point] / state.model.bare_chi / (double)points;
    }
    printf("%g %g %.9g\n", (gp_now() - started) / (double)steps, evaluations / (double)steps,
           energy);
    return !converged;
}
