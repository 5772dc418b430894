#!/usr/bin/env nextflow

include { CALL } from './workflows/call'
include { help; checkedParameters } from './workflows/parameters'
include { sampleOf; referenceOf; callOptions } from './workflows/inputs'
include { codeDigest; repeatCause } from './workflows/run'

workflow {
    if (params.help.toString() == 'true') {
        log.info(help())
        return
    }
    def given = checkedParameters(params)
    def run = workflow
    workflow.onComplete = { repeatCause(run) }

    CALL(channel.of(sampleOf(given)), referenceOf(given), callOptions(given), codeDigest())
}
