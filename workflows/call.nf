include { PLAN } from '../modules/plan'
include { PILEUP } from '../modules/pileup'
include { PHASE } from '../modules/phase'
include { FULL_ALIGNMENT } from '../modules/full_alignment'
include { MERGE } from '../modules/merge'
include { safeName } from './inputs'

workflow CALL {
    take:
    samples // meta, reads, their index, regions, a model's files
    reference // a list: the FASTA and its indexes
    options
    code

    main:
    PLAN(samples, reference, projectDir.resolve('models'), options, code)
    PLAN.out.messages.subscribe { _meta, messages -> log.info(messages.text.trim()) }

    // From here on, meta has the sample's name and the reference has its indexes.
    def planned = PLAN.out.plan
        .join(samples)
        .map { meta, plan, name, chunks, built, bam, index, _regions, _model ->
            def indexes = built.sort(false) ?: reference[1]
            def named = meta + [sample: name.getText('UTF-8'), id: safeName(name.getText('UTF-8'))]
            [meta: named, plan: plan, chunks: chunks.sort(false), reads: [bam, index], reference: [reference[0], indexes]]
        }
    def tasks = planned.flatMap { run ->
        run.chunks.collect { chunk ->
            def inputs = options.split_inputs ? sliceOf(chunk) : run.reads + run.reference
            [run.meta + [chunk: chunk.name, chunks: run.chunks.size()], run.plan, chunk.resolve('windows.pickle')] + inputs
        }
    }
    def plans = tasks.map { task -> task.take(2) }

    PILEUP(tasks, code)
    PHASE(plans.join(PILEUP.out.snps), code)
    FULL_ALIGNMENT(plans.join(PILEUP.out.evidence).join(PHASE.out.phasing), code)

    def gathered = FULL_ALIGNMENT.out.records
        .mix(PILEUP.out.records)
        .map { meta, records -> [groupKey(meta - meta.subMap(['chunk', 'chunks']), meta.chunks), [meta.chunk, records]] }
        .groupTuple()
        .map { key, parts -> [key.getGroupTarget(), parts.sort(false) { part -> part[0] }.collect { part -> part[1] }] }
    MERGE(gathered.join(planned.map { run -> [run.meta, run.plan] + run.reference }), code)
    MERGE.out.summary.subscribe { _meta, summary -> log.info(summary.text.trim()) }

    vcf = MERGE.out.vcf
    counts = MERGE.out.counts

    emit:
    vcf
    counts
}

def sliceOf(chunk) {
    return [chunk.resolve('reads.bam'), chunk.resolve('reads.bam.csi'), chunk.resolve('reference.pickle'), []]
}
