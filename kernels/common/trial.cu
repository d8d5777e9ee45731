#include "kernels/common/trial.h"

static __global__ void trial_kernel()
{
}

static int launch()
{
    trial_kernel<<<1, 1>>>();
    return cudaGetLastError();
}

int (*const gp_launch_trial)(void) = launch;
