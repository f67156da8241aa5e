#!/bin/sh
# Prints the C file that defines pirls_embedded(). Every build of the core compiles its output.
set -eu
export LC_ALL=C
cd "$(dirname "$0")"

echo '#include "jit/embedded.h"'
echo '#include <string.h>'
index=0
entries=
for file in $(find -L base/stage.h families gpu/kernels jit/shells fit/many/kernels \
    fit/many/rules.h fit/many/small.h fit/theta.h pass/gap.h pass/rule.h pirls/tolerance.h \
    -type f \( -name '*.h' -o -name '*.inc' -o -name '*.cu' -o -name '*.cuh' \) | sort); do
    echo "static const unsigned char file${index}[] = {"
    od -An -v -tu1 "$file" | sed 's/\([0-9][0-9]*\)/\1,/g; s/ //g'
    echo '0};'
    entries="$entries    if (strcmp(path, \"$file\") == 0) return (const char *)file$index;
"
    index=$((index + 1))
done
printf 'const char *pirls_embedded(const char *path) {\n%s    return NULL;\n}\n' "$entries"
