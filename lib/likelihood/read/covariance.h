/* The file of --bkg-cov: the covariance of the background between bins. */
#pragma once

#include <stddef.h>

enum { GP_COVARIANCE_MAX_BINS = 5000 };

/* Reads a symmetric, positive definite matrix, row-major. Free it even if this fails. */
int gp_covariance_read(const char *path, size_t bins, double **matrix);
