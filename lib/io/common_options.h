/* The values of the options that all tools share, as a job sees them. */
#pragma once

#include "lib/base/text.h"
#include "lib/io/reader.h"
#include "lib/io/shard/shard.h"
#include "lib/io/writer.h"

struct gp_common_options {
    struct gp_input_options input;
    struct gp_output_options output;
    bool has_output_format; /* -O was given, and so overrides the format in partials */
    uint64_t seed;          /* fresh from the system without -S */
    struct gp_shard shard;
    struct gp_strings operands; /* a word such as -1 or -.5 is one too */
};

/* The main input: the operands, read as the options say. */
static inline struct gp_read_request gp_main_input(const struct gp_common_options *common)
{
    return (struct gp_read_request){.options = common->input,
                                    .paths = common->operands.items,
                                    .path_count = common->operands.count};
}
