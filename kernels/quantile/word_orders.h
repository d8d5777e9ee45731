/* For each set of a vector's eight words, given as bits, the order that puts those words first. */
#ifndef GP_QUANTILE_WORD_ORDERS_H
#define GP_QUANTILE_WORD_ORDERS_H

#include <stdint.h>

extern uint8_t gp_word_orders[256][8];

#endif
