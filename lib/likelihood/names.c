#include "lib/likelihood/names.h"

#include <string.h>

int gp_add_unique_name(struct gp_keys *names, const char *plural, const char *name)
{
    const size_t known = names->count;
    size_t index = 0;
    GP_TRY(gp_keys_add(names, name, strlen(name), &index));
    return index == known ? GP_OK
                          : GP_FAIL("two %s are named %s", plural, gp_quote_string(name).text);
}

int gp_find_name(const struct gp_keys *names, const char *noun, const char *name, size_t *index)
{
    enum { LISTED = 5 };
    if (gp_keys_find(names, name, strlen(name), index)) {
        return GP_OK;
    }
    gp_set_message("no %s is named %s", noun, gp_quote_string(name).text);
    for (size_t known = 0; known < names->count && known < LISTED; known++) {
        gp_set_message("%s%s %s", gp_message(), known ? "," : "; the names are",
                       gp_quote_string(gp_keys_text(names, known)).text);
    }
    return names->count > LISTED ? GP_FAIL("%s and %zu more", gp_message(), names->count - LISTED)
                                 : GP_FAILED;
}
