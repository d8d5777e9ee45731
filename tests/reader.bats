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
    # shellcheck disable=SC2016 # the dollars are text
    for bad in 1.2.3 2x 0x10 1e 1e+ - . 1_000 '5%' '#REF!' '$' '$$5' '$5€' '$inf'; do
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
    reads 'Site,north\nRun,7\na,b,c\n1,2,3\n' '1 2 3'
    reads 'Site,north\nRun,7\na,b,c\n1,2,3\n4,5,6\n' '2|5' -c 2
    reads 'Site,north\nRun,7\n1 2 3\n' '2' -c 2
    reads 'Site,north\nFilter,None\na,b,c\n1,2,3\n' '2' -c 2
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
    reads 'a,\na,2\n' 'a nan|a 2' -g 1
    reads 'a,1\nb,\n' 'a 1|b nan' -g 1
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

@test "a row that damage in gzip has garbled is blamed on the stream" {
    (echo 1 && echo oops && seq 2e6) | gzip -1 >whole.gz
    refuses 1 'whole.gz:2: column 1: "oops"' gpquantile whole.gz
    (head -c -8 whole.gz && seq 2e6 | gzip -1 | tail -c 8) >garbled.gz
    refuses 1 'garbled.gz: the gzip stream is damaged' gpquantile garbled.gz
}

@test "gzip and BGZF fail where they are cut or damaged, with either inflater" {
    unit gzip
    unit gzip_zlib
}

@test "gzipped files that are read at once give their results, notes and first error in order" {
    for part in 1 2 3 4 5 6; do
        (echo "part$part" && seq "$part" 6 600000 && echo NA) | gzip -1 >"$part.gz"
    done
    for job in 'gpquantile -p 0,0.3,1' 'gpquantile --approx 0.01' 'gphist -b 0:6e5:3' 'gphist -b 3' 'gphist -b 3 -c 1 -w 1'; do
        $job -j 1 ./?.gz >one.out 2>&1
        $job -j 4 ./?.gz 2>&1 | cmp - one.out
        $job -j 16 ./?.gz 2>&1 | cmp - one.out
    done
    prints '0 1|0.5 300000.5|1 600000' gpquantile -j 4 -p 0,0.5,1 ./?.gz
    contains "$stderr" 'skipped 6 missing values'
    (seq 90000 && echo oops) | gzip -1 >3.gz
    head -c 9000 4.gz >5.gz
    refuses 1 '3.gz:90001: column 1: "oops"' gpquantile -j 8 ./?.gz
    refuses 1 '5.gz: the gzip stream is cut short' gpquantile -j 8 1.gz 2.gz 5.gz 3.gz absent
}

@test "a long series is stored alike by many threads" {
    gprand normal -n 4e6 -S 1 -O f64 >doubles
    same_on_every_cpu gpquantile -I f64 -p 0,0.001,0.5,1 doubles
}

@test "groups keep their order of first appearance when files are read at once" {
    for part in 1 2 3 4; do
        seq 150000 | awk -v part="$part" '{ print ($1 > 200000 - 30000 * part ? 9 - part : $1 % 3), $1 }' | gzip -1 >"$part.gz"
    done
    for job in 'gpquantile -g 1' 'gpquantile -g 1 --approx 0.01' 'gphist -g 1 -b 0:2e5:2'; do
        $job -j 1 ./?.gz >one.out
        equal "$(cut -f 1 one.out | uniq | xargs)" '1 2 0 7 6 5'
        $job -j 4 ./?.gz | cmp - one.out
    done
}

@test "a gzipped stream is answered as it comes" {
    equal "$(answers_at_once "$(echo 7 | gzip | od -An -v -to1 | xargs printf '\\0%s')" columns)" 7
}

@test "thousands of columns are chosen by name" {
    (seq -s , -f c%.0f 50000 && seq -s , 50000) >wide.csv
    equal "$(columns -c "$(seq -s , -f C%.0f 50000 -5 1)" wide.csv)" "$(seq -s $'\t' 50000 -5 1)"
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
    equal "$(answers_at_once 'k,v\na,7\r' columns -q -c v)" 7
    equal "$(answers_at_once 'k,v\na,7\nb,8\r' columns -q -c 2)" 7
    equal "$(answers_at_once '# k,v\na,7\n' columns -c v)" 7
    equal "$(answers_at_once '1,2,3\n' columns -c 3)" 3
    # The first line could be a title, until the second shows the same shape.
    equal "$(answers_at_once 'a 7\nb 8\n' columns -c 2)" 7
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

# notes TEXT ROWS NOTE [OPTION]...
notes() {
    reads "$1" "$2" "${@:4}" && contains "$stderr" "$3"
}

# reads_quietly TEXT ROWS [OPTION]...
reads_quietly() {
    reads "$@" && equal "$stderr" ''
}

@test "a # within a delimited field is text, unless it ends the row as a comment would" {
    reads_quietly 'at,n\nGate #2,1\nGate # 3,2\n' '"Gate #2" 1|"Gate # 3" 2' -g at
    reads_quietly 'n;at\n1;Gate #2\n2;Gate # the old one; shut\n3;"Gate" #4\n' '"Gate #2" 1|Gate 2|Gate 3' -g at
    reads_quietly '1\t#0f0\t5\n2\t#00f\t6\t# dark\n' '"#0f0" 1 5|"#00f" 2 6' -g 2
    reads_quietly '1\t#0f0\n' '"#0f0" 1' -g 2
    reads_quietly '1\t2\t#first\n3\t4\n' '1 2|3 4'
    reads_quietly '1,2 # one, two\n3,4 #x,y\n' '1 2|3 4' -c 1,2
    reads 'a\tb\t\n1\t2\t# x, y\n3\t4\n' '1 2|3 4'
    reads 'a,b # names\n1,2,\n' '# a b|1 2' -H
    reads_quietly 'Part #,Lot # used\n7,8\n' '8 7' -c 'Lot # used,Part #'
    reads_quietly 'n\t#hits\n7\t8\n' 8 -c '#hits'
    rejects '1,2,3\n4,5 #6,7\n' 'in.txt:2: column 2: "5 #6" is not a number'
}

@test "a comment with the shape of a row gets a note, and --comment chooses the character" {
    notes 'k,v\na,1\n#b,2\n' 1 'in.txt:3: skipped as a comment, though it has the shape' -c v
    notes 'k\tv\n#b\t2\na\t1\n' 1 'in.txt:2: skipped as a comment' -c v
    notes 'k,v\n#b,2\n' '' '--comment none' -c v
    reads_quietly '#k,v\na,1\n# moved, twice\n#note\nb,2\n' '1|2' -c v
    reads_quietly 'k,v\n#a,1\n' '"#a" 1' -g k --comment none
    reads_quietly '! x y\n1 2 ! first\n!3 4 5\n5 6\n' '2|6' -c y --comment '!'
    reads_quietly '3 ; first\n4\n' '3|4' --comment ';'
    rejects '1 2\n3 4 % late\n' "use --comment '%'"
    refuses 2 'two meanings' columns --comment ';' -d ';'
}

@test "--has-header takes the first row for the header, whatever it holds" {
    reads_quietly '# made today\n\n1990;2000\n1;2\n' '# 1990 2000|1 2' --has-header -H
    reads_quietly '5\n' '' --has-header
    rejects 'x\nunit\n1\n' 'in.txt:2: column 1: "unit"' --has-header
    rejects 'Results\na,b\n1,2\n' 'the header on line 1 has 1' --has-header
    refuses 2 'no-header' columns --has-header --no-header
}

@test "a first row of years or of column numbers gets a note" {
    for text in 'site\t1990\t2000\na\t15\t16' '0,1\n0.5,0.25' ',0\n0,7' '0;1;2\n9;8;7' 'nm,400,450,500\na,0.1,0.2,0.3'; do
        printf %b "$text" >in.txt
        refuses 0 'in.txt:1: read as data, though it looks like a header' columns -c 2 in.txt
    done
    reads_quietly '1990;2000\n1995;2010\n' '1990 2000|1995 2010'
    reads_quietly '0 1\n0.1 0.9\n' '0 1|0.1 0.9'
    reads_quietly '1,2,3\n4,5,6\n' '1 2 3|4 5 6'
}

@test "marks of missing values, built in and listed" {
    reads_quietly 'n/a\n#N/A\nNone\n<NA>\n\\N\n1\n' 'nan|nan|nan|nan|nan|1'
    reads 'None,Some\n1,2\n' '# None Some|1 2' -H
    reads 'k,v\nNone,None\nb,2\n' 'None nan|b 2' -g 1
    reads_quietly '-,1\n-99.0,#gone\n#gone,-9.9\n' 'nan 1|nan nan|nan -9.9' --na '-,-99,#gone'
    reads_quietly '-99 -99\n' '-99 nan' -g 1 --na -99
    rejects '1\n-\n' '"-" is not a number; if it marks a missing value, list it in --na'
}

@test "currency signs and grouped digits" {
    # shellcheck disable=SC2016 # the dollars are text
    reads_quietly '$1;-$2;$-3;4 €;£ 5;\xa36;−€7e1\n' '1 -2 -3 4 5 6 -70'
    reads 'cost\n5 €\n7 €\n' '5|7' -c cost
    rejects '1,50 €\n' 'may be two columns'
    rejects '£1,234.50\n' 'or one number (--thousands ,)'
    reads_quietly '1,234\n-12,345,678.5\n12\n' '1234|-12345678.5|12' --thousands ,
    reads_quietly '12\n1 234,5\n1\xc2\xa0000\n' '12|1234.5|1000' --thousands ' '
    reads_quietly 'k,v\na,"1.234,5"\nb,2.000\n' '1234.5|2000' --thousands . -c v
    reads_quietly "1'000 2’000.5\n" '1000 2000.5' --thousands "'"
    for bad in 1.5 1.2345 1234.567 0.123 .123 1..234 1.234. 1,2.345; do
        rejects "1\n$bad\n" "in.txt:2: column 1: \"$bad\" is not a number" --thousands .
    done
    rejects "1\n1'000\n" '--thousands'
    notes '1,000,000\n' '1 0 0' 'not one number (--thousands ,)'
    notes '1;1.250\n2,5;3\n' '1.25|3' 'in.txt:2: a column that is not read has a decimal comma' -c 2
    notes '2.5;1,250\n' 1.25 'in.txt:1: a column that is not read has a decimal point' -c 2
}

@test "a column that is left out as text gets a note if it holds numbers" {
    notes '1,5%\n2,6%\n' '1|2' 'in.txt:1: column 2 holds a number' --numeric
    notes '1 €5\n2 €6\n' '1|2' 'in.txt:1: column 2 holds a number' --numeric
    reads_quietly 'a,€5\nb,€6\n' '5|6' --numeric
    reads_quietly '1,None,05.01.2024,09:30,x7\n2,None,06.01.2024,09:31,x8\n' '1|2' --numeric
    reads_quietly '1,None\n2,None\n3,4\n' '1 nan|2 nan|3 4' --numeric
    { seq -f '%g,wait' 99999 && echo 0,7; } >late.csv
    refuses 0 'late.csv:100000: column 2 holds a number' columns --numeric late.csv
}

@test "--ragged takes what a short row lacks for missing" {
    reads 'a,b,c\n1\n2,3\n4,5,6\n' '1 nan nan|2 3 nan|4 5 6' --ragged
    reads 'k\tv\nx\ny\t2\n' 'x nan|y 2' --ragged -g 1
    reads 'a b\n1\n2 3\n' 'nan|3' --ragged -c b
    reads_quietly '1\n2;3\n4 # short\n' 'nan|3|nan' --ragged -c 2
    rejects '1,2,3\n4,5,6,7\n' 'the row has 4 columns' --ragged
    rejects 'a,b\n1\n2,3\n' '--ragged' -c a
    rejects 'a,b,c\n1,2\n3,4,5\n' '--ragged' -c 2
}

@test "rows that a stray quote joins get a note" {
    notes '1\t"a\n2\tb" c\n3\td\n' '1|3' 'in.txt:1: a quote makes one field of several lines' -c 1
    notes '0,x\n1,"a\n2,5"\n' '0|1' 'in.txt:2: a quote' -c 1
    reads_quietly '0,x\n1,"a\nb"\n' '0|1' -c 1
}

@test "JSON is refused, and other brackets are not" {
    for text in '[1.5, 2, null]' '[\n1,\n2\n]' '[[1,2],\n[3,4]]' '{\n"a": 1\n}' '{"a":1,"b":2}' ' [{"a": 1}]'; do
        rejects "$text" 'in.txt:1: this is JSON' --numeric
    done
    reads '[Data]\n1\n' 1
    reads '[1] 3\n[2] 4\n' '3|4' -c 2
    reads '{"a":1}\t5\n' 5 -c 2
}

@test "several columns are read as text" {
    reads 'a,x,b\n"p""q",1,r\ns,2,"t"\n' 'p"q|r|p"q 1|s|t|s 2' -g a -t b -t a -c x
    prints '3|1 2' columns -I u8:3 -g 3 -t 1 < <(printf '\1\2\3')
}

@test "a pause in a pipe changes neither the rows nor the notes" {
    for text in 'Run 7|x,y|1,2' '1,|2,late|3,' '1,n.d.|2,5|3,6' '# x y|1,2|Total,3|# end'; do
        tr '|' '\n' <<<"$text" >in.txt
        run columns --numeric <in.txt
        wanted="$status $(sort <<<"$output")"
        run columns --numeric < <(while read -r line; do echo "$line" && sleep 0.05; done <in.txt)
        equal "$status $(sort <<<"$output")" "$wanted"
    done
}

@test "BGZF without its last, empty block gets a note" {
    # The gzip header with BGZF's extra field, whose block size is not used.
    bgzf() { printf '\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0\0\0' && printf %b "$1" | gzip -n | tail -c +11; }
    prints '1|2' columns < <(bgzf '1\n' && bgzf '2\n' && bgzf '')
    equal "$stderr" ''
    refuses 0 'stdin: the block that ends a BGZF file is missing' columns < <(bgzf '1\n' && bgzf '' && bgzf '2\n')
}

@test "a row that starts with '# ' or '##' gets a note, and a sentence none" {
    for row in '########,500' '# 5 Main St,2'; do
        notes "k,v\na,2\n$row\nb,4\n" '2|4' 'in.txt:3: skipped as a comment' -c v
        notes "k,v\n$row\nb,4\n" 4 'in.txt:2: skipped as a comment' -c v
    done
    reads_quietly '# gain,2\nk,v\na,2\n# moved in May, 2020\nb,4\n' '2|4' -c v
}

@test "two columns that may be one number get a note" {
    notes 'mass (kg)\n3,5\n4,25\n' '3 5|4 25' 'not one number (--decimal-comma)'
    notes '1.234,50\n4,25\n' '1.234 50|4 25' 'not one number (--thousands .)'
    rejects "1'234,5\n" 'may be two columns' --thousands "'"
    rejects 'v\n12,34\n' 'may be two columns' --thousands ,
    reads_quietly '1.25,50\n4,25\n' '1.25 50|4 25'
}

@test "names that are numbers get a note where R's quotes or pandas's corner show them" {
    notes ',10,25\nA,50,60\nB,15,25\n' '10 25|50 60|15 25' 'looks like a header' -c 2,3
    notes '"id","10","25"\n"A",50,60\n' '10 25|50 60' 'looks like a header' -c 2,3
    reads_quietly '"B","10","25"\n"A","50","60"\n' '10 25|50 60' -c 2,3
    reads_quietly ',10,25\n1,50,60\n' 'nan 10 25|1 50 60'
}

@test "a stray quote gets its note among blank lines too" {
    notes 'v,t\n1,a\n2,"b\n3,c\n\n4,d\n"\n5,e\n' '1|2|5' 'in.txt:3: a quote makes one field' -c v
}

@test "a last field that only the first row leaves empty is a column" {
    reads '30,\n400,.2\n' '30 nan|400 0.2'
    reads '30\t1\t\n400\t2\t3\n' '30 1 nan|400 2 3'
}

@test "a byte order mark left by cat is no part of a key" {
    reads '\xef\xbb\xbfa,1\n\xef\xbb\xbfa,3\n' 'a 1|a 3' -g 1
}

@test "a column that has another name in a later file gets a note" {
    printf 'a,b\n1,2\n' >first.csv
    notes 'a,c\n3,4\n' '3 4|1 2' 'column "b" is read as one with "c"' first.csv
    notes 'b,a\n3,4\n' '3 3|1 2' 'column "a" is read as one with "b"' first.csv -g 1 -c b
}
