#include "lib/io/types.h"

#include "lib/base/numbers/parse.h"
#include "lib/base/status.h"

bool gp_type_parse(const char *name, size_t length, struct gp_type *type)
{
    static const struct {
        const char *name;
        struct gp_type type;
    } raw[] = {{"f64", {'f', 8}}, {"f32", {'f', 4}}, {"i64", {'i', 8}},
               {"i32", {'i', 4}}, {"u32", {'u', 4}}, {"u8", {'u', 1}}};
    for (size_t index = 0; index < GP_COUNT_OF(raw); index++) {
        if (gp_is_word(name, length, raw[index].name)) {
            *type = raw[index].type;
            return true;
        }
    }
    return false;
}
