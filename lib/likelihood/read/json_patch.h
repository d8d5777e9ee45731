/* JSON Patch (RFC 6902). */
#pragma once

#include "lib/likelihood/read/json.h"

/* Sets `patched` to the document under a list of operations. The original is left as it was, and
 * shares with the result whatever the patch did not touch. Release the result even if this fails.
 */
int gp_json_patch(json_t *original, const struct gp_json *operations, json_t **patched);
