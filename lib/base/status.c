#include "lib/base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[GP_MESSAGE_SIZE];

void gp_set_message(const char *format, ...)
{
    char composed[GP_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(composed, sizeof composed, format, arguments);
    va_end(arguments);
    memcpy(message, composed, strlen(composed) + 1);
}

const char *gp_message(void)
{
    return message;
}

struct gp_quoted gp_quote(const char *text, size_t length)
{
    /* Past the soft limit, only the UTF-8 character in progress is completed. */
    enum { SOFT_LIMIT = 80, HARD_LIMIT = 110 };
    struct gp_quoted quoted = {"\""};
    size_t used = 1;
    size_t taken = 0;
    for (; taken < length; taken++) {
        const unsigned char byte = (unsigned char)text[taken];
        const int continues_character = (byte & 0xc0) == 0x80;
        if (used > (continues_character ? HARD_LIMIT : SOFT_LIMIT)) {
            break;
        }
        if (byte == '\t' || byte == '\n') {
            used += (size_t)snprintf(quoted.text + used, 3, "\\%c", byte == '\t' ? 't' : 'n');
        } else if (byte < ' ' || byte == 0x7f) {
            used += (size_t)snprintf(quoted.text + used, 5, "\\x%02x", byte);
        } else {
            quoted.text[used++] = (char)byte;
        }
    }
    snprintf(quoted.text + used, sizeof quoted.text - used, "%s\"", taken < length ? "..." : "");
    return quoted;
}

struct gp_quoted gp_quote_string(const char *text)
{
    return gp_quote(text, strlen(text));
}
