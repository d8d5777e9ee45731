#!/usr/bin/env bats
# The rules on who may include whom, which `make lint` applies.
load helpers

# check_include FILE HEADER: runs the check on a tree in which FILE includes HEADER.
check_include() {
    mkdir -p "${1%/*}"
    printf '#include <stdio.h>\n#include "%s"\n' "$2" >"$1"
    "$ROOT/.make/includes" "$1" >&2
}

@test "includes that run down the layers pass" {
    check_include lib/base/numbers/a.c kernels/common/b.h
    check_include lib/jobs/hmm/input/a.c lib/jobs/hmm/model/b.h
    check_include lib/jobs/hmm/a.c kernels/hmm/b.h
    check_include lib/cli/a.c lib/jobs/hmm/b.h
    check_include tools/a.c lib/cli/b.h
}

@test "any other include is refused, with its file and line" {
    refuses 1 'lib/base/a.c:2: lib/base may not include lib/io/b.h' check_include lib/base/a.c lib/io/b.h
    refuses 1 'may not include' check_include lib/jobs/toys/a.c lib/cli/b.h
    refuses 1 'may not include' check_include lib/jobs/toys/a.c lib/jobs/rand/b.h
    refuses 1 'may not include' check_include lib/jobs/hist/a.c kernels/histories/b.h
    refuses 1 'may not include' check_include lib/io/a.c lib/io/../cli/b.h
    refuses 1 'may not include' check_include kernels/toys/a.cu lib/base/b.h
    refuses 1 'no rule covers this folder' check_include lib/misc/a.c lib/base/b.h
}
