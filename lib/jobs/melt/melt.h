/* A Langevin field-theoretic simulation of a polymer melt, from its input to its output. */
#pragma once

#include "lib/io/common_options.h"

#define GP_MELT_MAX_STEPS UINT64_C(10000000000000)

#define GP_MELT_PRINT_NAMES "field|report|trace|phi|struct|bias|stress"
enum gp_melt_print {
    GP_MELT_PRINT_FIELD,
    GP_MELT_PRINT_REPORT,
    GP_MELT_PRINT_TRACE,
    GP_MELT_PRINT_PHI,
    GP_MELT_PRINT_STRUCT,
    GP_MELT_PRINT_BIAS,
    GP_MELT_PRINT_STRESS
};

#define GP_MELT_BOX_NAMES "fixed|relax"
enum gp_melt_box { GP_MELT_BOX_FIXED, GP_MELT_BOX_RELAX };

#define GP_MELT_PRECISION_NAMES "auto|32|64"
enum gp_melt_precision { GP_MELT_AUTO, GP_MELT_FLOATS, GP_MELT_DOUBLES };

struct gp_melt_options {
    const char *path;
    const char *bias_path; /* null if not given, as are the next two */
    const char *directory;
    const uint64_t *steps;    /* of the two phases, in place of the file's */
    struct gp_strings chains; /* SPEC[@FRACTION] each */
    enum gp_melt_box box;
    enum gp_melt_print print;
    enum gp_melt_precision precision;
    double tolerance;
    double noise;
    uint64_t seed;
    bool seed_is_given; /* then it replaces a restart's seed */
    struct gp_output_options output;
};

/* After SIGINT or SIGTERM it writes its output, and returns 128 plus the signal. */
int gp_melt_simulate(const struct gp_melt_options *options);
