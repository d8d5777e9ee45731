/* An empty kernel, whose launch shows that the driver can run this build's code on this GPU. */
#pragma once

/* Returns a cudaError_t. */
extern int (*const gp_launch_trial)(void);
