#!/usr/bin/env nextflow

include { ROWS ; samplesToCall ; inputsOf ; setAsideEarlier ; sampleToTrainOn ; trainingFiles ; trainingOptions } from './workflows/samples'
include { CALL } from './workflows/call'
include { TRAIN } from './workflows/train'
include { BENCHMARK } from './workflows/benchmark'
include { REPORTING } from './workflows/reporting'
include { help ; checkedParameters ; checkCombination } from './workflows/parameters'
include { referenceOf ; givenCalls ; truthOf ; strataOf } from './workflows/inputs'
include { codeDigest ; cacheFolder ; provideImages ; recordVersions ; repeatCauses } from './workflows/run'

workflow {
    if (params.help.toString() == 'true') {
        log.info(help())
        return
    }
    def given = checkedParameters(params)
    checkCombination(given)
    def truth = given.workflow == 'train' ? [] : truthOf(given)
    def cache = cacheFolder()
    def code = codeDigest()
    def run = workflow
    workflow.onComplete = { repeatCauses() }

    def calls = channel.fromList(given.workflow == 'benchmark' ? [givenCalls(given)] : [])
    def findings = channel.empty()
    def records = channel.empty()
    if (given.workflow == 'call') {
        def listed = ROWS(given, code)
        def samples = listed.flatMap { rows -> rows.collectMany { row -> samplesToCall(row) } }
        def split = given.split_inputs == null ? workflow.workDir.scheme != 'file' : given.split_inputs
        CALL(samples, strataOf(given), referenceOf(given), split, cache, code)
        calls = CALL.out.calls
        findings = CALL.out.findings
        records = CALL.out.records
        records.combine(listed.map { rows -> [inputsOf(rows)] }).subscribe { record, inputs -> setAsideEarlier(record, given.outdir, inputs) }
    }
    if (given.workflow == 'train') {
        def samples = ROWS(given, code).map { rows -> rows.collect { row -> sampleToTrainOn(row) } }
        TRAIN(samples, trainingFiles(given), trainingOptions(given), cache, code)
    }
    if (truth) {
        findings = findings.mix(BENCHMARK(calls, truth, referenceOf(given), given.subMap(['benchmark_engine', 'truth_sample']), cache, code))
    }
    REPORTING(findings, given.truth != null, code)
    records.toList().subscribe { all -> recordVersions(given, code, all, run) }

    // No task starts until this block ends, and by now every parameter has been checked.
    provideImages(given)
}
