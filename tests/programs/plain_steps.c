/* The obvious reference for each of the walkers' steps, from the formulas of gplangevin(1) and with
 * the system's functions. It agrees to rounding with
 *
 *     gplangevin -F 'x-x^3+y*t' -F '-y-x' --bias 0.25 --bias x/3 --mobility 0.75 --dt 0.0625 \
 *         --start 0.25,1.5 -k 200 -n 24 -S 5 --stream 2 --from-step 3
 *
 * and the options that its own arguments stand for:
 *
 *     plain          --kT 0.8
 *     ito            -G '1+x*y/4' -G 'cos(y+t)' --correlation -0.6
 *     stratonovich   the same, and --stratonovich
 *     mass           --kT 0.8 --mass 0.5
 *     wall           --wall x=-0.25:0.75
 *     periodic       --periodic y=-1:1
 *     cross          --cross 'x*y-0.5-t/8', or with a mass 'x*vy+vx-2-t/8'
 */
#include "kernels/common/variates.h"

#include <stdio.h>
#include <string.h>

static const double h = 0.0625, mobility = 0.75, temperature = 0.8, mass = 0.5, correlation = -0.6;
static const double low = -0.25, high = 0.75;
static bool is_ito, is_stratonovich, has_mass, has_wall, is_periodic, has_cross;

struct walker {
    uint64_t number;
    uint64_t step;
    double x[2];
    double v[2];
};

static struct gp_block draw(const struct walker *walker, int place, uint64_t step)
{
    const uint64_t key = gp_random_key(5, GP_DOMAIN_WALKERS, 2);
    return gp_philox(key, walker->number, GP_PLACE(step / 2, place));
}

static double normal(const struct walker *walker, int axis, uint64_t step)
{
    double pair[2];
    gp_normal_pair(draw(walker, axis, step), &pair[0], &pair[1]);
    return pair[step % 2];
}

static double exponential(const struct walker *walker, uint64_t step)
{
    const struct gp_block block = draw(walker, 64, step);
    return gp_exponential(step % 2 ? block.high : block.low);
}

static double force(const double *x, double t, int axis)
{
    return axis == 0 ? x[0] - pow(x[0], 3) + x[1] * t - 0.25 : -x[1] - x[0] - x[0] / 3;
}

static bool has_diffusion(void)
{
    return is_ito || is_stratonovich;
}

static double diffusion(const double *x, double t, int axis)
{
    if (!has_diffusion()) {
        return sqrt(2 * mobility * temperature);
    }
    return axis == 0 ? 1 + x[0] * x[1] / 4 : cos(x[1] + t);
}

static double wrap(double y)
{
    return is_periodic ? y - 2 * floor((y + 1) / 2) : y;
}

static void mirror(double *x, double *v)
{
    while (has_wall && (*x < low || *x > high)) {
        *x = 2 * (*x < low ? low : high) - *x;
        *v = -*v;
    }
}

static void step_plain(struct walker *walker, double t)
{
    const double forces[] = {force(walker->x, t, 0), force(walker->x, t, 1)};
    for (int axis = 0; axis < 2; axis++) {
        const double noise =
            normal(walker, axis, walker->step) + normal(walker, axis, walker->step + 1);
        walker->x[axis] +=
            h * mobility * forces[axis] + sqrt(2 * mobility * temperature * h) * noise / 2;
    }
    walker->x[1] = wrap(walker->x[1]);
}

static void increments(const struct walker *walker, const double *x, double t, double *d)
{
    const double rho = has_diffusion() ? correlation : 0;
    const double first = normal(walker, 0, walker->step + 1);
    const double z[] = {first,
                        rho * first + sqrt(1 - rho * rho) * normal(walker, 1, walker->step + 1)};
    for (int axis = 0; axis < 2; axis++) {
        d[axis] = h * mobility * force(x, t, axis) + sqrt(h) * diffusion(x, t, axis) * z[axis];
    }
}

static void move(const struct walker *walker, double t, const double *d, double *to)
{
    const double x = walker->x[0];
    const double r = sqrt(d[0] * d[0] + 2 * h * pow(diffusion(walker->x, t, 0), 2) *
                                            exponential(walker, walker->step + 1));
    double unused = 0;
    to[0] = !has_wall            ? x + d[0]
            : x - low < high - x ? fmax(x + d[0], low + (d[0] + r) / 2)
                                 : fmin(x + d[0], high + (d[0] - r) / 2);
    mirror(&to[0], &unused);
    to[1] = wrap(walker->x[1] + d[1]);
}

static void step_euler_or_heun(struct walker *walker, double t)
{
    double d[2];
    double end[2];
    increments(walker, walker->x, t, d);
    move(walker, t, d, end);
    if (!is_ito) {
        double later[2];
        increments(walker, end, t + h, later);
        move(walker, t, (double[]){(d[0] + later[0]) / 2, (d[1] + later[1]) / 2}, end);
    }
    memcpy(walker->x, end, sizeof end);
}

static void kick(struct walker *walker, double t)
{
    for (int axis = 0; axis < 2; axis++) {
        walker->v[axis] += h * force(walker->x, t, axis) / (2 * mass);
    }
}

static void drift(struct walker *walker)
{
    walker->x[0] += h * walker->v[0] / 2;
    mirror(&walker->x[0], &walker->v[0]);
    walker->x[1] = wrap(walker->x[1] + h * walker->v[1] / 2);
}

static double velocity_noise(void)
{
    return sqrt((1 - exp(-2 * h / (mass * mobility))) * temperature / mass);
}

static void step_baoab(struct walker *walker, double t)
{
    kick(walker, t);
    drift(walker);
    for (int axis = 0; axis < 2; axis++) {
        walker->v[axis] = exp(-h / (mass * mobility)) * walker->v[axis] +
                          velocity_noise() * normal(walker, axis, walker->step + 1);
    }
    drift(walker);
    kick(walker, t + h);
}

static double surface(const struct walker *walker)
{
    const double *x = walker->x;
    const double t = (double)walker->step * h;
    return (has_mass ? x[0] * walker->v[1] + walker->v[0] - 2 : x[0] * x[1] - 0.5) - t / 8;
}

/* The surface at the state moved by b K u / sqrt(u . K u). */
static double shifted_surface(struct walker walker, double b)
{
    const double t = (double)walker.step * h;
    const double u[] = {has_mass ? 1 : walker.x[1], walker.x[0]};
    double size[2];
    double spread[2];
    for (int axis = 0; axis < 2; axis++) {
        size[axis] = has_mass ? velocity_noise() : sqrt(h) * diffusion(walker.x, t, axis);
    }
    for (int axis = 0; axis < 2; axis++) {
        const double other = has_diffusion() ? correlation * size[1 - axis] * u[1 - axis] : 0;
        spread[axis] = size[axis] * (size[axis] * u[axis] + other);
    }
    for (int axis = 0; axis < 2; axis++) {
        (has_mass ? walker.v : walker.x)[axis] +=
            b * spread[axis] / sqrt(u[0] * spread[0] + u[1] * spread[1]);
    }
    return surface(&walker);
}

static void walk(uint64_t number)
{
    const bool is_plain = !has_mass && !has_wall && !has_diffusion();
    struct walker walker = {number, 3, {0.25, wrap(1.5)}, {0}};
    for (int axis = 0; axis < 2; axis++) {
        walker.v[axis] = sqrt(temperature / mass) * normal(&walker, axis, 0);
    }
    bool has_crossed = has_cross && surface(&walker) >= 0;
    while (!has_crossed && walker.step < 27) {
        const double t = (double)walker.step * h;
        (is_plain ? step_plain : has_mass ? step_baoab : step_euler_or_heun)(&walker, t);
        walker.step++;
        has_crossed = has_cross && (surface(&walker) >= 0 ||
                                    shifted_surface(walker, is_plain ? 0.8894 : 0.5826) >= 0);
    }
    if (has_cross) {
        printf("%g\t", has_crossed ? (double)walker.step * h : INFINITY);
    }
    printf("%.17g\t%.17g", walker.x[0], walker.x[1]);
    if (has_mass) {
        printf("\t%.17g\t%.17g", walker.v[0], walker.v[1]);
    }
    printf("\n");
}

int main(int argument_count, char **arguments)
{
    for (int index = 1; index < argument_count; index++) {
        is_ito |= strcmp(arguments[index], "ito") == 0;
        is_stratonovich |= strcmp(arguments[index], "stratonovich") == 0;
        has_mass |= strcmp(arguments[index], "mass") == 0;
        has_wall |= strcmp(arguments[index], "wall") == 0;
        is_periodic |= strcmp(arguments[index], "periodic") == 0;
        has_cross |= strcmp(arguments[index], "cross") == 0;
    }
    for (uint64_t number = 0; number < 200; number++) {
        walk(number);
    }
    return 0;
}
