/* The text of walk.cuh and of all that it and a program's CUDA include, for NVRTC. */
#pragma once

/* A name, a NUL, that file's text and a NUL, again and again until an empty name. */
extern const char gp_walk_sources[];
