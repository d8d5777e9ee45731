/* The kinds of parameter that several forms of model have, and the choices that options make among
 * a model's parameters. */
#pragma once

#include "lib/likelihood/likelihood.h"

/* A standard normal nuisance, within plus or minus `bound`. */
struct gp_model_parameter gp_standard_normal_parameter(double bound);

/* HistFactory's factors for one bin with an absolute error: shapesys has a Poisson constraint, and
 * staterror a normal one. Without a positive yield and error the factor is held at 1. */
struct gp_model_parameter gp_shapesys_parameter(double nominal, double error);
struct gp_model_parameter gp_staterror_parameter(double nominal, double error);

/* Adds a parameter named NAME[index]. */
int gp_add_indexed_parameter(struct gp_likelihood *model, const char *name, size_t index,
                             struct gp_model_parameter parameter);

/* Makes a parameter the one of interest, and moves it to the front. It must not be one of several
 * that a per-bin modifier runs through. */
int gp_set_parameter_of_interest(struct gp_likelihood *model, size_t index);

/* Gives a model of background alone a parameter of interest, which acts on nothing. */
int gp_add_absent_signal(struct gp_likelihood *model);

/* Carries out --fix NAME[=VALUE]. */
int gp_fix_parameters(struct gp_likelihood *model, const char *request);
