#!/usr/bin/env bats
# Every threaded path on several threads, against one. CI runs this file under ThreadSanitizer too.
# shellcheck disable=SC2086 # a job is several words
load helpers

# Each line of stdin is a job, on a table and on samples made here.
same_on_threads() {
    local job
    ln -s "$ROOT"/samples/* .
    gprand normal -S 1 -n 1.5e5 -k 2 -j 4 | awk '{ print $1, $2, "key" NR % 50 }' >table.txt
    while read -r job; do
        $job -q -j 1 </dev/null >one.out
        [[ -s one.out ]] || fail "no output from: $job" || return
        $job -q -j 4 </dev/null | cmp - one.out || fail "for: $job" || return
    done
}

@test "reading and writing" {
    seq 2e5 | awk '{ print $1 % 977, $1, "key" $1 % 7 }' | gzip -1 >table.gz
    same_on_threads <<'END'
columns table.txt -c 2,1
columns table.txt -g 3 -O csv
gpquantile table.gz table.gz table.txt table.gz
gpquantile --approx 0.01 -g 3 table.gz table.gz table.gz
gphist -c 1 table.gz table.gz table.gz
END
    # The reader's threads must stop when a later row fails, and while one waits for input.
    refuses 1 'stdin:150001:' columns -j 4 -c 1 < <(cat table.txt && echo x y z && sleep 3)
}

@test "toys" {
    same_on_threads <<'END'
gptoys -S 1 -b toys/bkg.txt toys/obs.txt -n 1e5
gptoys -S 1 -b toys/bkg.txt toys/obs.txt -n 1e4 --windows 1:4 --kappa 1.05
gptoys -S 1 -b toys/bkg.txt -n 1e5 --hist 0:90:9
gptoys -S 1 -b toys/bkg.txt -s toys/sig.txt toys/obs.txt -n 2e4 --limit
gptoys -S 1 -m profile/workspace.json -n 300 --cls --method plain
gptoys -S 1 -m profile/datacard.txt -n 300 --method importance
gptoys -S 1 -m profile/workspace.json --patch profile/signals.json --cls --method asymptotic
END
}

@test "random numbers, quantiles and histograms" {
    same_on_threads <<'END'
gprand gamma 2 -S 1 -n 2e5
gprand normal -S 1 -n 1e6 --hist -3:3:6
gprand normal @1 1 -S 1 table.txt
gpquantile table.txt
gpquantile table.txt -g 3
gpquantile table.txt --approx 0.01
gpquantile table.txt --bins 999
gpquantile table.txt --memory 1M
gphist table.txt -c 1
gphist table.txt -c 1 -b -9:9:1e6
gphist table.txt -c 1 -w 2 -g 3 --errors --cumulative
gphist table.txt -c 1 -w 2 -b -9:9:99 --errors --partial
gphist table.txt -c 1 -w 2 -b -9:9:7e4
gphist table.txt -c 1,2 -g 3 -b -3:3:9,-3:3:9
END
}

@test "hidden Markov models" {
    same_on_threads <<'END'
gphmmfwd -m hmm/regimes.hmm table.txt -c 1 --digits 9
gphmmdec -m hmm/regimes.hmm table.txt -c 1
gphmmdec -m hmm/regimes.hmm table.txt -c 1 --posterior --digits 2
END
    gphmmfit -q -m hmm/regimes.hmm table.txt -c 1 -n 2 -j 4 >fitted.hmm
    gphmmfwd -m fitted.hmm table.txt -c 1
}

@test "walkers and the melt" {
    same_on_threads <<'END'
gplangevin -S 1 -F -x --dt 0.1 -n 9 table.txt -c 1
gplangevin -S 1 -F -x --dt 0.1 -n 9 -k 5e4 --mean x^2 --every 3
gplangevin -S 1 --melt -n 2,0 melt/disordered.txt --print trace --digits 4
END
}

@test "fits" {
    same_on_threads <<'END'
gpfit -m profile/workspace.json --print impacts
gpfit -m profile/workspace.json --print correlation
gpfit -m profile/datacard.txt --scan 0:3:31
END
}
