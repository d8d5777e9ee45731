/* Fills the partition's permutation table. This runs on any CPU, so it is built without AVX. */
#include "kernels/quantile/quantile.h"

uint8_t gp_partition_permutations[256][8];

__attribute__((constructor)) static void fill_permutations(void)
{
    for (unsigned set = 0; set < 256; set++) {
        unsigned next[2] = {(unsigned)__builtin_popcount(set), 0};
        for (uint8_t word = 0; word < 8; word++) {
            gp_partition_permutations[set][next[set >> word & 1]++] = word;
        }
    }
}
