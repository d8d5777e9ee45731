/* For each set of a vector's eight words, given as bits, the order that puts those words first. */
#ifndef GP_KERNELS_QUANTILE_PERMUTATIONS_H
#define GP_KERNELS_QUANTILE_PERMUTATIONS_H

#include <stdint.h>

extern uint8_t gp_partition_permutations[256][8];

#endif
