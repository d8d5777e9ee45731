#!/usr/bin/env bats
# Text input, seen through tests/programs/columns.c.
# shellcheck disable=SC2154 # bats sets stderr
load helpers

# reads TEXT ROWS [OPTION]...
reads() {
    printf %b "$1" >in.txt
    prints "$2" columns in.txt "${@:3}" || fail "from: $1"
}

# rejects TEXT MESSAGE [OPTION]...
rejects() {
    printf %b "$1" >in.txt
    refuses 1 "$2" columns in.txt "${@:3}" || fail "from: $1"
}

@test "blanks, tabs, commas and semicolons part columns" {
    for text in '1 2.5\n3 4\n' '  1 \t 2.5 \n\t3   4\n' '1\t2.5\n3\t4\n' '1,2.5\n3,4\n' '1, 2.5\n3 ,4\n' \
        '1;2.5\n3;4\n' '1,2.5,\n3,4,\n' '"1","2.5"\n" 3 ","4"\n' '1\t2.5\t\n3\t4\n'; do
        reads "$text" '1 2.5|3 4'
    done
    reads '1|2.5\n' '1 2.5' -d '|'
    reads '1 2\t3\n' '1 2 3'
}

@test "line ends, byte order marks and UTF-16 change nothing" {
    for text in '1\r\n2\r\n' '1\r2' '1\n2' '\xef\xbb\xbf1\r\n2' '\xff\xfe1\0\r\0\n\x002\0' '\xfe\xff\x001\0\n\x002'; do
        reads "$text" '1|2'
    done
    reads '\xff\xfe\xe9\0=\xd8\0\xde \x001\0' $'\xc3\xa9\xf0\x9f\x98\x80 1' -g 1
    rejects '\xff\xfe1\0\n' 'UTF-16 text ends in mid-character'
    rejects '1\0\n\x002\0' 'in.txt:1: a NUL byte'
}

@test "numbers may be spelt in many ways" {
    reads '+1 1D3 -.5 5. 1E-2 inf -Infinity 1e-999 \xe2\x88\x923\n' '1 1000 -0.5 5 0.01 inf -inf 0 -3'
    reads '0.30000000000000004\n' '0.30000000000000004'
    reads '1,NA,nan,NULL,,-nan,2\n' '1 nan nan nan nan nan 2'
    LC_ALL=de_DE.UTF-8 reads '1.5\n' '1.5'
    for bad in 1.2.3 2x 0x10 1e 1e+ - . 1_000 '5%' '#N/A'; do
        rejects "1\n$bad\n" "in.txt:2: column 1: \"$bad\" is not a number"
    done
    rejects '1\n1e999\n' 'in.txt:2: column 1: "1e999" is too large'
}

@test "comments and blank rows are passed over, and lines still count" {
    reads '# a b c\n\n1,2.5 # late\n,\n  # x\n\n3,4\n' 'in.txt:3 1 2.5|in.txt:7+ 3 4' --places
    reads 'a#b 1\n' 'a#b 1' -g 1
    rejects '1\n2#3\n' '"2#3" is not a number'
}

@test "titles and headers are skipped with a note" {
    reads 'Run 42 results\n\nrun,value\n1,2\n3,4\n' '# run value|1 2|3 4' -H
    contains "$stderr" 'in.txt:1: skipped the title "Run 42 results"'
    contains "$stderr" 'in.txt:3: skipped the header "run,value"'
    reads 'Results,,\n,,\na,b,c\n1,2,3\n' '1 2 3'
    reads '2024-01-05\na,b\n1,2\n' '1 2'
    reads 'x\n1\n' '1' -q
    equal "$stderr" ''
    reads '1 2\n3\n4\n' '3|4' --skip-lines 1
    rejects 'x\n1\n' 'in.txt:1: column 1: "x" is not a number' --no-header
}

@test "a first row that holds data is never taken for a title" {
    rejects '2x\n1\n' 'in.txt:1: column 1: "2x"'
    rejects '1 2x\n3 4\n' 'in.txt:1: column 2: "2x"'
    rejects '1 oops\n3 4\n' 'in.txt:1: column 2: "oops"' --numeric
    rejects 'a,b\n1,oops\n3,4\n' 'in.txt:2: column 2: "oops"' -c 2
    rejects 'value\noops\n1\n' 'in.txt:2: column 1: "oops"' -c value
    rejects 'a,b\n1,x\n2,y\n3,z\n4,5\n' 'in.txt:2: column 2: "x"' -c 2
    reads 'key,value\na,\nb,2\n' 'a nan|b 2' -g 1
    reads 'a NA\nb 2\n' 'a nan|b 2' -g 1
    reads 'a 1\nb NA\n' 'a 1|b nan' -g 1
    reads 'NA\n1\n' 'nan|1'
    reads 'a,b,c\n1,2,\n4,5,6\n' '1 2 nan|4 5 6'
}

@test "columns are chosen by number, range and name" {
    reads 'a b c d\n1 2 3 4\n' '4 1 2 3 4 1' -c 4,1-2,3-,1
    reads 'Title 7\na,b c,D\n1,2,3\n' '3 2' -c 'd,b c'
    equal "$stderr" ''
    reads '# made today\n# run value\n1,2\n' '2' -c value
    reads '"x" "y"\n"1" 5 6\n' '6' -c y
    reads 'name,2020\nx,5\n' '5' -c '"2020"'
    reads 'w x y\n1 2 3\n' '2 3 1' -x w
    reads 'name x\nfirst 1\nsecond 2\n' '1|2' --numeric
    rejects 'a,b\n1,2\n' 'no column is named "c": there are "a", "b"' -c c
    rejects 'a,b\nx,2\ny,3\n' 'no column is named "c": there are "a", "b"' -c c
    rejects 'a,a\n1,2\n' '2 columns are named "a"' -c a
    rejects '1 2\n' 'in.txt:1: there is no column 3' -c 3
}

@test "every row under a header is read when a column is chosen by name" {
    for header in '# name\tvalue' '##format 4\n#name\tvalue' '# the value\nRun results\nname\tvalue' \
        'a value report\nRun 42\nname\tvalue'; do
        reads "$header"'\na\t1\nb\t2\nc\t3\n' '1|2|3' -c value
    done
    reads '# name\tvalue\na\t\nb\tNA\nc\t3\n' 'nan|nan|3' -c value
    reads '"x" "y"\n"1" 5 6\n"2" 7 8\n"3" 9 9\n' '6|8|9' -c y
    reads 'Time (s)\n1\n2\n3\n' '1|2|3' -c 'Time (s)'
    reads 'a,b\n1,2,\n3,4,\n5,6,\n' '2|4|6' -c b
    reads 'a;b\n1;;\n3;4;\n' 'nan|4' -c b
    reads 'Run 42\n# time,run\n1,2\n3,4\n' '2|4' -c run
    reads 'a,b,\n1,2\n3,4\n5,6\n' '2|4|6' -c b
    equal "$stderr" ''
    rejects '# name value\na oops\nb 2\n' 'in.txt:2: column 2: "oops"' -c value
    rejects 'x y\n1 10 20\n2 30 40\n' 'in.txt:2: the row has 3 columns, but the header on line 1 has 2' -c x
    reads '# name value\nend of notes\na 1\n' 1 -c value
    contains "$stderr" 'in.txt:2: skipped the title "end of notes"'
}

@test "columns that are not chosen may hold anything" {
    reads '"a, ""b""\nc",1\n5" disk,2\n,3\n' 'in.txt:1 1|in.txt:3 2|in.txt:4 3' -c 2 --places
    reads '2024-01-01 12:00:00,5\n' '5' -c 2
    reads 'GET /a,b 12\n' '12' -c 3
    reads '1.5 all is well\n2.5 fine\n3.5\n' '1.5|2.5|3.5' -c 1
    reads 'a,b\nx\0y,5\n' '5' -c b
    reads 'x,remark,y\n1,,\n2,late,3\n' '1 nan|2 3' --numeric
    rejects 'x,y\n1,\n2,3\n4,oops\n' 'in.txt:4: column 2: "oops"' --numeric
    rejects '1,2.5\n"3,4\n' 'in.txt:2: a quote is never closed'
}

@test "a last row that is labelled as a total gets a note" {
    reads 'name,x\na,1\nb,2\nTotal,3\n,\n' '1|2|3' -c x
    contains "$stderr" 'in.txt:4: the last row looks like a total'
    reads 'name,x\ntotal,1\nb,2\n' '1|2' -c x
    equal "$stderr" ''
}

@test "a row of another length is refused" {
    rejects '1 2\n3\n' 'in.txt:2: the row has 1 column, but the first data row has 2'
    rejects '1 2\n3 4 5\n' 'in.txt:2: the row has 3 columns' -c 1
}

@test "decimal commas are read where they are plain, and refused where not" {
    reads '1;2\n3,5;4,250\n' '1 2|3.5 4.25'
    reads '1,5\t2,500\n' '1.5 2.5'
    reads 'a,b\n"1,5",2\n' '1.5 2'
    reads '1,5\n' '1.5' --decimal-comma
    reads '1,5\n' '1 5' -d ,
    reads '1,5\n' '5' -c 2
    rejects '1,5\n' '"1,5" may be two columns (-d ,) or one number (--decimal-comma)'
    rejects '1\n2,5\n' 'in.txt:2: column 1: "2,5" may be two columns'
    rejects '1\t1,500\n' '"1,500" may be in thousands'
    rejects '1,5;2\n1.500;3\n' 'in.txt:2: a number has a point, but line 1 has a decimal comma'
    rejects '1.500\n' 'is not a number with --decimal-comma' --decimal-comma
}

@test "files are read in turn, each by its own layout" {
    printf 'a,b\n1,2\n' >one.csv
    printf 'b\ta\n4\t3\n' >two.tsv
    : >empty.txt
    prints '1 2|3 4|5 6' columns -c a,b one.csv empty.txt two.tsv - <<<$'a b\n5 6'
    refuses 1 'two.tsv: the columns are not in the order of one.csv' columns one.csv two.tsv
    refuses 1 'stdin: the columns are not in the order of one.csv' columns one.csv - <<<$'b c\n3 4'
    prints '1 2|3 4' columns one.csv - <<<$'c b\n3 4'
    refuses 1 'stdin:1: 1 column to read, but one.csv has 2' columns one.csv - <<<7
    refuses 1 'none.txt: No such file' columns none.txt
    refuses 1 '.: Is a directory' columns .
}

@test "gzip is known by content, and must be whole" {
    (printf '1\n2' | gzip && printf '3\n' | gzip) >data
    prints '1|23' columns <data
    head -c -3 data >short
    refuses 1 'short: the gzip stream is cut short' columns short
    echo more >>data
    refuses 1 'data: the gzip stream is damaged' columns data
}

@test "other packed formats are named" {
    rejects 'BZh91AY&SY\0' 'in.txt: this is packed with bzip2'
    rejects '\xfd7zXZ\0' 'in.txt: this is packed with xz'
    rejects '\x28\xb5\x2f\xfd\0' 'in.txt: this is packed with zstd'
    rejects 'PK\x03\x04\0' 'in.txt: this is a zip archive'
    reads 'PAR1,PAR2\n1,2\n' '1 2'
}

@test "many chunks keep their order, and an error its line" {
    seq 400000 >numbers.txt
    awk '{ printf "\"x\r\n%d\",%d\r\n", $1, $1 }' numbers.txt | gzip -1 >quoted.gz
    for threads in 1 4; do
        columns -j "$threads" numbers.txt | cmp - numbers.txt
        columns -j "$threads" -c 2 quoted.gz | cmp - numbers.txt
        refuses 1 'stdin:800001: column 2: "bad"' columns -j "$threads" -c 2 < <(gzip -dc quoted.gz && echo x,bad && seq 99999)
        equal "${#lines[@]}" 400000
    done
}

@test "vectors convert numbers as the C library does" {
    unit bulk
}

@test "odd rows among plain ones are read alike at every instruction set" {
    for delimiter in ',' $'\t' ' '; do
        awk -v OFS="$delimiter" 'BEGIN {
            split("NA \"7\" +2 1D2 inf 1.5e-300 0.1234567890123456789012345678", odd, " ")
            split("nan 7 2 100 inf 1.5e-300 0.12345678901234568", meant, " ")
            for (row = 1; row <= 30000; row++) {
                if (row % 101 == 0) { print (row % 2 ? "" : "# a \"comment"); line++ }
                kind = row % 53
                text = row % 97 == 0 ? "\"two\nlines\"" : row % 89 == 0 ? "5\"" : "\"a, \"\"b\"\"\""
                print text, kind in odd ? odd[kind] : row ".25", row % 7 (row % 83 ? "" : " # note")
                printf "in.txt:%d%s\t%d\t%s\n", ++line, row % 202 == 101 ? "+" : "", row % 7,
                    kind in odd ? meant[kind] : row ".25" >"wanted.txt"
                line += row % 97 == 0
            }
        }' >in.txt
        same_on_every_cpu columns -c 3,2 --places in.txt
        cmp reference.out wanted.txt
        sed -i 's/$/\r/' in.txt
        same_on_every_cpu columns -c 3,2 --places in.txt
        cmp reference.out wanted.txt
    done
}

@test "a long row is read, and an endless one refused" {
    seq -s ' ' 200000 >row.txt
    equal "$(columns row.txt | tr '\t' ' ')" "$(cat row.txt)"
    refuses 1 'stdin:1: the row is longer than 64 MiB' columns < <(tr '\0' 1 </dev/zero)
    refuses 1 'stdin:2: the row is longer than 64 MiB' columns < <(echo 1 && tr '\0' 1 </dev/zero)
}

@test "a slow stream is answered at its first row" {
    equal "$(answers_at_once 'value\n7\n' columns -q)" 7
    equal "$(answers_at_once 'a 7\r' columns -c 2)" 7
}

@test "a header of years that passes for data gets a note" {
    printf 'id,2019,2020\n1,5,6\n2,7,8\n' >years.csv
    run --separate-stderr columns -c 2 years.csv
    [[ $stderr == *'years.csv:1: read as data, though "id" stands above numbers'* ]]
    for option in --no-header --skip-lines=1; do
        run --separate-stderr columns -c 2 "$option" years.csv
        equal "$status ${lines[-1]} $stderr" '0 7 '
    done
}
