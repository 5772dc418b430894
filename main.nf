#!/usr/bin/env nextflow

include { CALL } from './workflows/call'
include { BENCHMARK } from './workflows/benchmark'
include { REPORTING } from './workflows/reporting'
include { help ; checkedParameters } from './workflows/parameters'
include { checkCombination ; referenceOf ; samplesOf ; callOptions ; givenCalls ; truthOf ; inputNames } from './workflows/inputs'
include { codeDigest ; provideImages ; recordVersions ; repeatCause } from './workflows/run'

workflow {
    if (params.help.toString() == 'true') {
        log.info(help())
        return
    }
    def given = checkedParameters(params)
    checkCombination(given)
    def reference = referenceOf(given)
    def samples = given.workflow == 'call' ? samplesOf(given) : []
    def vcfs = given.workflow == 'benchmark' ? [givenCalls(given)] : []
    def truth = truthOf(given)
    def code = codeDigest()
    def run = workflow
    workflow.onComplete = { repeatCause(run) }
    provideImages(given)

    def calls = channel.fromList(vcfs)
    def findings = channel.empty()
    def records = channel.empty()
    if (samples) {
        CALL(channel.fromList(samples), reference, callOptions(given), code)
        calls = CALL.out.calls
        findings = CALL.out.findings
        records = CALL.out.records
    }
    if (truth) {
        findings = findings.mix(BENCHMARK(calls, truth, reference, given.subMap(['benchmark_engine', 'truth_sample']), code))
    }
    REPORTING(findings, inputNames(given), code)
    records.toList().subscribe { all -> recordVersions(given, code, all, run) }
}
