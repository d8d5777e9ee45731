/* Clustering of points, as a first guess at the states. */
#pragma once

#include "lib/jobs/hmm/train/draws.h"
#include "lib/jobs/hmm/train/points.h"

enum gp_hmm_clustering {
    /* These choose centres for k-means, each new one among the points: in proportion to the squared
     * distance from the earlier ones, the farthest from them, or any. */
    GP_HMM_KMEANS_PLUS_PLUS,
    GP_HMM_FARTHEST_POINTS,
    GP_HMM_RANDOM_POINTS,
    GP_HMM_QUANTILES /* equal shares of the points, in order along their principal axis */
};

/* Gives each point its cluster, from 0, or GP_HMM_NO_STATE if all its coordinates are missing. */
int gp_hmm_cluster(const struct gp_hmm_points *points, size_t count, enum gp_hmm_clustering method,
                   struct gp_hmm_draws *draws, uint16_t *clusters);
