#!/usr/bin/env bats
# Raw and .npy input, and every kind of output, seen through tests/programs/columns.c.
# shellcheck disable=SC2154 # bats sets stderr
load helpers

# npy TYPE FORTRAN_ORDER SHAPE DATA
npy() {
    printf '\x93NUMPY\1\0\x76\0%-117s\n%b' "{'descr': '$1', 'fortran_order': $2, 'shape': ($3), }" "$4"
}

@test "each raw type goes out and comes back" {
    for type in f64 f32 i64 i32 u32 u8; do
        columns -O "$type" <<<$'1 2 3\n4 5 255' >data.bin
        prints '3 1|255 4' columns -I "$type:3" -c 3,1 data.bin
        gzip -f data.bin
        prints '1 2|3 4|5 255' columns -I "$type:2" -g 1 data.bin.gz
    done
    prints '-2' columns -I i32 < <(printf '\xfe\xff\xff\xff')
}

@test "raw bytes on stdin are data, whatever they look like" {
    prints '31|139|8' columns -I u8 < <(printf '\x1f\x8b\x08')
}

@test "half a row and an integer that would change are errors" {
    refuses 1 "stdin: row 3: the input ends after 4 of the row's 8 bytes" columns -I f64 < <(head -c 20 /dev/zero)
    refuses 1 'stdin: row 1: column 1: the integer near 9007199254740992 would change' \
        columns -I i64 < <(printf '\1\0\0\0\0\0\x20\0')
    refuses 1 'output row 2: column 1: 256 does not fit -O u8' columns -O u8 <<<$'1\n256'
    refuses 1 '1.5 does not fit -O i32' columns -O i32 <<<1.5
    refuses 1 'nan does not fit -O i64' columns -O i64 <<<NA
    refuses 1 '1e+300 does not fit -O f32' columns -O f32 <<<1e300
}

@test ".npy is read in either order of axes and of bytes" {
    prints '1 2 3|4 5 6' columns < <(npy '|u1' False '2, 3' '\1\2\3\4\5\6')
    prints '1 3 5|2 4 6' columns < <(npy '|u1' True '2, 3' '\1\2\3\4\5\6' | gzip)
    prints '-2|258' columns < <(npy '>i2' False '2,' '\xff\xfe\1\2')
    refuses 0 'no effect on a .npy array' columns --skip-lines 1 < <(npy '|u1' False '1,' '\1')
    prints '1.5' columns < <(npy '<f4' False '' '\0\0\xc0\x3f')
    prints '-0.5|6.103515625e-05|1.1920928955078125e-07|inf|nan' columns < <(npy '>f2' False '5,' '\xb8\0\4\0\0\2\x7c\0\x7c\1')
}

@test "--na matches binary values as they were stored" {
    columns -O f32 <<<$'-99.9\n2' >data.bin
    prints 'nan|2' columns -I f32 --na -99.9 data.bin
}

@test "a .npy that is not what its header says is refused" {
    refuses 1 'it has 2 of its 1000000000000000000 rows' columns < <(npy '|u1' False '1000000000000000000,' '\1\2')
    refuses 1 'it has 1 of its 9 rows' columns < <(npy '|u1' True '9, 2' '\1\2')
    refuses 1 'more data follows' columns < <(npy '|u1' False '1,' '\1\2')
    refuses 1 'more than two dimensions' columns < <(npy '|u1' False '1, 1, 1' '\1')
    refuses 1 'is not float64' columns < <(npy '<c16' False '1,' '')
    refuses 1 'header is cut short' columns < <(npy '|u1' False '1,' '' | head -c 50)
}

@test ".npy output learns its rows from a seekable stdout" {
    columns -O npy <<<$'1 2\n3 4.5' >out.npy
    cmp <(head -c 128 out.npy) <(npy '<f8' False '2, 2' '')
    prints '1 2|3 4.5' columns out.npy
    refuses 2 '-O npy needs a known number of rows' columns -O npy <<<1
}

@test "a user's text stays text" {
    printf '%s\n' 'k,v' '"a,b",1' '"say ""hi""",2' '=1+2,3' '-5,4' '"#x",5' >keys.csv
    prints "k,v|\"a,b\",1|\"say \"\"hi\"\"\",2|'=1+2,3|-5,4|\"#x\",5" columns -g k -O csv -H keys.csv
    columns -g k keys.csv >keys.tsv
    columns -g 1 keys.tsv | cmp - keys.tsv
}

@test "a full disk is an error, and a closed pipe is not" {
    refuses 1 'cannot write to stdout: No space left' bash -c 'columns <<<1 >/dev/full'
    refuses 1 'cannot write to stdout' bash -c 'columns <<<1 >&-'
    prints '1' bash -c "trap '' PIPE; yes 1 2>/dev/null | columns | head -n 1"
    equal "$stderr" ''
}
