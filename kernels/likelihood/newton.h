/* One iteration of the fitter, written once for a scalar, for a vector with a toy in each lane, and
 * for a team of GPU threads. No lane's result depends on another's, and every sum has a fixed
 * order, so all three give the same bits. fit.h decides what each iteration tries. */
#pragma once

#include "kernels/common/elementary.h"
#include "kernels/likelihood/team.h"

/* For the GPU: a loop of one or two rounds, and a long one whose loads should go out together. */
#ifdef __CUDACC__
#define GP_ROLLED _Pragma("unroll 1")
#define GP_LOAD_AHEAD _Pragma("unroll 8")
#else
#define GP_ROLLED
#define GP_LOAD_AHEAD
#endif

#define GP_FIT_NEARLY_ZERO 1e-60 /* stands for a factor of 0 */
#define GP_FIT_EMPTY_BELOW 1e-6  /* a smaller count is 0 */
#define GP_FIT_MIN_BARRIER 1e-9  /* it moves the NLL by about 2e-8 for each empty bin */

/* The point that an iteration steps from: the last accepted, the last tried, or the start. */
enum gp_fit_origin { GP_FROM_ACCEPTED, GP_FROM_TRIAL, GP_FROM_START };

#define GP_GENERIC_BODY "kernels/likelihood/newton.inc"
#include "kernels/common/generic.h"
