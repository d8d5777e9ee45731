/* Uniform and normal values from random bits. Seeded output depends on their exact bits. */
#ifndef GP_COMMON_VARIATES_H
#define GP_COMMON_VARIATES_H

#include "kernels/common/elementary.h"
#include "kernels/common/philox.h"

#define GP_GENERIC_BODY "kernels/common/variates.inc"
#include "kernels/common/generic.h"

#endif
