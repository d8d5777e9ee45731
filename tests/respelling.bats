#!/usr/bin/env bats
# Each reader against a slow parser, on random data that is respelt, gzipped and sent through pipes
# that pause. tests/readers/readers.h has the properties.
load helpers

reads_alike() {
    GPTOOLS_TEST_ROUNDS=$(sample_size 600) unit readers "$@"
}

@test "tables, with keys or without, read alike however they are spelt and delivered" {
    reads_alike table keyed-table
}

@test "binary rows and .npy read alike in every type, order and delivery" {
    reads_alike binary
}

@test "symbols, .seq and FASTA read alike however they are spelt and delivered" {
    reads_alike hmm-symbols hmm-seq hmm-fasta
}

@test "rows of symbols or numbers read alike however they are spelt and delivered" {
    reads_alike hmm-named-rows hmm-numeric-rows
}

@test "models read alike however they are spelt and delivered" {
    reads_alike hmm-model
}

@test "the melt's input, restart and bias files read alike however they are spelt and delivered" {
    reads_alike melt
}

@test "gprand's tables and bin edges read alike however they are spelt and delivered" {
    reads_alike discrete mvnormal edges
}

@test "counts, factors, covariances, datacards, workspaces and patches read alike" {
    GPTOOLS_TEST_ROUNDS=$(sample_size 200) unit readers model
}

@test "partials read alike however they are encoded and delivered" {
    reads_alike partial
}

@test "slow: every reader, on many more cases" {
    GPTOOLS_TEST_ROUNDS=20000 unit readers ''
}
