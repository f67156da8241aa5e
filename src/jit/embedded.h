/* Source files that are compiled at run time, put into the library by src/embed.sh. */
#ifndef PIRLS_EMBEDDED_H
#define PIRLS_EMBEDDED_H

/* The text of a file by its path under src/, such as "base/stage.h". NULL if it is not one. */
const char *pirls_embedded(const char *path);

#endif
