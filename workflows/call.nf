include { CALL_SMALL } from '../modules/call_small'
include { flags } from '../modules/shell'
include { STAGES } from './stages'
include { parsed } from './inputs'

// Small samples are called whole, several to a task. The others, and any that fails there, go through the stages.
workflow CALL {
    take:
    samples // maps of: request, bam, index, model (a folder's files), files (by option), inputs (for the report)
    strata // a list: their names, their BED files
    reference // a list: the FASTA and its indexes
    split_inputs
    cache
    code

    main:
    def sized = samples.branch { sample ->
        small: isSmall(sample)
        large: true
    }
    CALL_SMALL(sized.small.toList().flatMap { all -> batchesOf(all) }, reference, projectDir.resolve('models'), cache, code)
    CALL_SMALL.out.messages.subscribe { messages -> messages.eachLine { line -> log.info(line) } }
    def outcomes = CALL_SMALL.out.records
        .flatMap { requests, json -> [requests, parsed(json)].transpose() }
        .join(sized.small.map { sample -> [sample.request, sample] }, remainder: true)
        .branch { _request, record, sample ->
            called: record
            return record
            failed: true
            return sample
        }
    STAGES(sized.large.mix(outcomes.failed), strata, reference, split_inputs, cache, code)
    calls = STAGES.out.calls
    findings = STAGES.out.findings
    records = STAGES.out.records.mix(outcomes.called)

    emit:
    calls // meta, VCF
    findings // meta, a list of files for the report
    records // each sample's model and library versions
}

// Reads of this size take a few seconds to call, which is less than the stages' tasks take to start.
def smallBytes() {
    return 100000000
}

def isSmall(sample) {
    def bytes = sample.bam.size()
    return bytes > 0 && bytes <= smallBytes() && sample.index && !sample.request.chunk_size && !sample.files.truth
}

// Up to 16 samples, or four of the largest size, that need the same files besides their reads.
def batchesOf(samples) {
    def batches = []
    samples.groupBy { sample -> [sample.request.model, sample.model, sample.files] }.each { _shared, alike ->
        def largest = alike.collect { sample -> sample.bam.size() }.max()
        batches.addAll(alike.collate(Math.min(16, (4 * smallBytes()).intdiv(largest)) as int))
    }
    return batches.collect { batch ->
        def own = batch.collect { sample -> [sample.request, flags(sample.request), sample.bam, sample.index[0]] }.transpose()
        own + [batch[0].model, batch[0].files.keySet().toList(), batch[0].files.values().toList()]
    }
}
