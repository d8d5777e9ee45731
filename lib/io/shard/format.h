/* What the writer and the reader of partials agree on. */
#pragma once

#define GP_PARTIAL_MAGIC "gptools-partial\t"

enum { GP_PARTIAL_VERSION = 1 };
