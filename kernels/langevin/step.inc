/* The body of step.h. */

/* x + drift (force - bias) + sigma (last_noise + noise) / 2
 *
 * `drift` is the time step times the mobility, and `bias` is 0 where there is none. The noises are
 * standard normals, each used twice: this step's `noise` is the next one's `last_noise`. */
GP_INLINE REAL NAME(langevin_step)(REAL x, REAL force, REAL bias, double drift, double sigma,
                                   REAL last_noise, REAL noise)
{
    return NAME(fma)(K(0.5 * sigma), last_noise + noise, NAME(fma)(K(drift), force - bias, x));
}
