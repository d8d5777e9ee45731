/* The baseline for toys on the GPU: what a physicist would write, curand_poisson and logf in a
 * loop. usage: curand_toys TOYS < MEANS. Prints bin draws a second, in kernel time. */
#include <curand_kernel.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_BINS = 100000, BLOCKS = 2048, THREADS = 256 };

static __global__ void count_toys(const float *means, int bins, long long toys, float observed,
                                  unsigned long long *extreme)
{
    const long long thread = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    curandStatePhilox4_32_10_t state;
    curand_init(1, thread, 0, &state);
    unsigned long long found = 0;
    for (long long toy = thread; toy < toys; toy += BLOCKS * THREADS) {
        float deviance = 0;
        for (int bin = 0; bin < bins; bin++) {
            const float mean = means[bin];
            const float count = curand_poisson(&state, mean);
            deviance += 2 * (mean - count + (count > 0 ? count * logf(count / mean) : 0));
        }
        found += deviance >= observed;
    }
    atomicAdd(extreme, found);
}

static void check(cudaError_t status)
{
    if (status != cudaSuccess) {
        fprintf(stderr, "curand_toys: %s\n", cudaGetErrorString(status));
        exit(1);
    }
}

int main(int argument_count, char **arguments)
{
    static float means[MAX_BINS];
    const long long toys = argument_count > 1 ? (long long)atof(arguments[1]) : 100000000;
    int bins = 0;
    while (bins < MAX_BINS && scanf("%f", &means[bins]) == 1) {
        bins++;
    }
    float *gpu_means;
    unsigned long long *extreme;
    cudaEvent_t start;
    cudaEvent_t end;
    check(cudaMalloc(&gpu_means, sizeof means));
    check(cudaMalloc(&extreme, sizeof *extreme));
    check(cudaMemcpy(gpu_means, means, sizeof means, cudaMemcpyHostToDevice));
    check(cudaMemset(extreme, 0, sizeof *extreme));
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&end));
    count_toys<<<BLOCKS, THREADS>>>(gpu_means, bins, 1000, bins, extreme);
    check(cudaEventRecord(start));
    count_toys<<<BLOCKS, THREADS>>>(gpu_means, bins, toys, bins, extreme);
    check(cudaGetLastError());
    check(cudaEventRecord(end));
    check(cudaEventSynchronize(end));
    float milliseconds;
    check(cudaEventElapsedTime(&milliseconds, start, end));
    printf("%g\n", 1e3 * toys * bins / milliseconds);
    return 0;
}
