/* The text of walk.cuh and of all that it and a program's CUDA include, for NVRTC. */
#ifndef GP_WALKERS_SOURCES_H
#define GP_WALKERS_SOURCES_H

/* A name, a NUL, that file's text and a NUL, again and again until an empty name. */
extern const char gp_walk_sources[];

#endif
