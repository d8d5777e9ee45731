/* The unit tests' checks. A failure prints its place and the program goes on. Every comparison
 * fails on NaN. A program starts with check_start and returns check_finish(). */
#pragma once

#include "lib/base/status.h"
#include "lib/device/device.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int checks_made;
static int checks_failed;

GP_PRINTF(4)
static inline bool check_that(bool holds, const char *file, int line, const char *format, ...)
{
    checks_made++;
    if (!holds && checks_failed++ < 20) {
        va_list arguments;
        va_start(arguments, format);
        fprintf(stderr, "%s:%d: ", file, line);
        vfprintf(stderr, format, arguments);
        fputc('\n', stderr);
        va_end(arguments);
    }
    return holds;
}

static inline bool check_near(double got, double want, double tolerance, const char *what,
                              const char *file, int line)
{
    return check_that(got == want || (isfinite(want) && fabs(got - want) <= tolerance), file, line,
                      "%s is %.17g, wanted %.17g within %.3g", what, got, want, tolerance);
}

static inline void check_status(int status, const char *what, const char *file, int line)
{
    if (!check_that(status == GP_OK, file, line, "%s: %s", what, gp_message())) {
        exit(1);
    }
}

#define CHECK(holds) check_that(holds, __FILE__, __LINE__, "%s is false", #holds)
#define CHECK_THAT(holds, ...) check_that(holds, __FILE__, __LINE__, __VA_ARGS__)
#define CHECK_NEAR(got, want, tolerance) check_near(got, want, tolerance, #got, __FILE__, __LINE__)
#define CHECK_RELATIVE(got, want, share) CHECK_NEAR(got, want, fabs(want) * (share))
/* Ends the program on failure. */
#define CHECK_OK(call) check_status(call, #call, __FILE__, __LINE__)

/* The device is the CPU, or the one that the first argument names. */
static inline void check_start(int argument_count, char **arguments)
{
    CHECK_OK(gp_device_configure(argument_count > 1 ? arguments[1] : "cpu"));
    checks_made = 0;
}

static inline int check_finish(void)
{
    fprintf(stderr, "%d checks, %d failed\n", checks_made, checks_failed);
    return checks_failed > 0 || checks_made == 0;
}

/* Seeded test data that owes nothing to the generator under test: a multiplicative congruence
 * modulo 2^128. */
static inline uint64_t check_random(void)
{
    __extension__ static unsigned __int128 state = 0x9e3779b97f4a7c15;
    state *= 0xda942042e4dd58b5;
    return (uint64_t)(state >> 64);
}

static inline double check_uniform(void)
{
    return ((double)(check_random() >> 12) + 0.5) * 0x1p-52;
}

/* Pearson's test of counts against their expectations, as a normal deviate (Wilson and Hilferty).
 * Neighbours are pooled until 20 are expected. */
static inline double check_misfit(const double *counts, const double *expected, size_t size)
{
    double left = 0;
    for (size_t index = 0; index < size; index++) {
        left += expected[index];
    }
    double statistic = 0;
    double cells = 0;
    double count = 0;
    double expectation = 0;
    for (size_t index = 0; index < size; index++) {
        count += counts[index];
        expectation += expected[index];
        left -= expected[index];
        if ((expectation >= 20 && left >= 20) || index + 1 == size) {
            statistic += (count - expectation) * (count - expectation) / expectation;
            cells++;
            count = 0;
            expectation = 0;
        }
    }
    return (cbrt(statistic / cells) - 1 + 2 / (9 * cells)) / sqrt(2 / (9 * cells));
}
