/* What the writer and the reader of partials agree on. */
#ifndef GP_IO_SHARD_FORMAT_H
#define GP_IO_SHARD_FORMAT_H

#define GP_PARTIAL_MAGIC "gptools-partial\t"

enum { GP_PARTIAL_VERSION = 1 };

#endif
