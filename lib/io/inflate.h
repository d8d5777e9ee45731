/* Inflates the body of a gzip member, and checks its trailer. The build links inflate_isal.c where
 * it finds ISA-L, which is several times faster, and else inflate_zlib.c. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

extern const char gp_inflater_name[];

struct gp_inflater;

/* What is left of the input, and of the room for output. */
struct gp_inflate_span {
    char *input;
    uint32_t input_left;
    char *output;
    uint32_t output_left;
};

enum gp_inflated { GP_MEMBER_GOES_ON, GP_MEMBER_ENDED, GP_MEMBER_DAMAGED };

/* Call it after each member's header. It makes the inflater if that is null. */
int gp_inflater_start(struct gp_inflater **inflater);

/* Runs until the input is used up, the output is full or the member ends. */
enum gp_inflated gp_inflate(struct gp_inflater *inflater, struct gp_inflate_span *span);

/* Accepts null. */
void gp_inflater_free(struct gp_inflater *inflater);
