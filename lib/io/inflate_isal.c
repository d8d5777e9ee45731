#include "lib/base/memory.h"
#include "lib/io/inflate.h"

#include <isa-l/igzip_lib.h>

const char gp_inflater_name[] = "ISA-L";

struct gp_inflater {
    struct inflate_state state;
};

int gp_inflater_start(struct gp_inflater **inflater)
{
    GP_TRY(*inflater ? GP_OK : GP_ALLOCATE(*inflater, 1));
    isal_inflate_init(&(*inflater)->state);
    (*inflater)->state.crc_flag = ISAL_GZIP_NO_HDR_VER;
    return GP_OK;
}

enum gp_inflated gp_inflate(struct gp_inflater *inflater, struct gp_inflate_span *span)
{
    struct inflate_state *state = &inflater->state;
    state->next_in = (uint8_t *)span->input;
    state->avail_in = span->input_left;
    state->next_out = (uint8_t *)span->output;
    state->avail_out = span->output_left;
    const int result = isal_inflate(state);
    *span = (struct gp_inflate_span){(char *)state->next_in, state->avail_in,
                                     (char *)state->next_out, state->avail_out};
    if (result != ISAL_DECOMP_OK) {
        return GP_MEMBER_DAMAGED;
    }
    return state->block_state == ISAL_BLOCK_FINISH ? GP_MEMBER_ENDED : GP_MEMBER_GOES_ON;
}

void gp_inflater_free(struct gp_inflater *inflater)
{
    free(inflater);
}
