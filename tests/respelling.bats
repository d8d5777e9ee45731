#!/usr/bin/env bats
# Each reader against a slow parser, on random data that is respelt, gzipped and sent through pipes
# that pause. tests/readers/readers.h has the properties.
load helpers

@test "binary rows and .npy read alike in every type, order and delivery" {
    unit readers binary
}

@test "symbols, .seq and FASTA read alike however they are spelt and delivered" {
    unit readers hmm-symbols hmm-seq hmm-fasta
}

@test "models read alike however they are spelt and delivered" {
    unit readers hmm-model
}

@test "the melt's input, restart and bias files read alike however they are spelt and delivered" {
    unit readers melt
}

@test "partials read alike however they are encoded and delivered" {
    unit readers partial
}
