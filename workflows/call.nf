include { PLAN } from '../modules/plan'
include { PILEUP } from '../modules/pileup'
include { PHASE } from '../modules/phase'
include { FULL_ALIGNMENT } from '../modules/full_alignment'
include { MERGE } from '../modules/merge'
include { safeName } from './inputs'

workflow CALL {
    take:
    samples // PLAN's options, reads, their index, regions, a model's files, confident regions
    reference // a list: the FASTA and its indexes
    options
    code

    main:
    PLAN(samples, reference, projectDir.resolve('models'), options, code)
    PLAN.out.messages.subscribe { request, messages ->
        messages.readLines().findAll { line -> !request.coverage || line.startsWith('warning') }.each { line -> log.info(line) }
    }

    def described = PLAN.out.sample.map { request, record, depth -> [request, metaOf(parsed(record).sample, depth), parsed(record), depth] }
    def planned = described
        .map { row -> row.take(2) }
        .join(PLAN.out.plan)
        .join(PLAN.out.indexes)
        .join(samples)
        .map { _request, meta, plan, chunks, built, bam, index, _regions, _model, _confident ->
            def indexes = built.sort(false) ?: reference[1]
            [meta: meta, plan: plan, chunks: chunks.sort(false), reads: [bam, index], reference: [reference[0], indexes]]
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
        .map { meta, part -> [groupKey(meta - meta.subMap(['chunk', 'chunks']), meta.chunks), [meta.chunk, part]] }
        .groupTuple()
        .map { key, parts -> [key.getGroupTarget(), parts.sort(false) { part -> part[0] }.collect { part -> part[1] }] }
    MERGE(gathered.join(planned.map { run -> [run.meta, run.plan] + run.reference }), code)
    MERGE.out.summary.filter { meta, _summary -> meta.role == 'calls' }.subscribe { _meta, summary -> log.info(summary.text.trim()) }

    calls = MERGE.out.first_stage
        .map { meta, vcf, index -> [meta + [role: 'first_stage', folder: "${meta.id}/${meta.id}.pileup", name: 'pileup'], vcf, index] }
        .mix(MERGE.out.vcf)
        .map { meta, vcf, _index -> [meta, vcf] }
    findings = described
        .map { _request, meta, _record, depth -> [meta, depth] }
        .mix(MERGE.out.counts.filter { meta, _counts -> meta.role == 'calls' }.map { meta, counts -> [meta + [role: 'run'], [counts]] })
    records = described.filter { request, _meta, _record, _depth -> !request.coverage }.map { row -> row[2] }

    emit:
    calls // meta, VCF
    findings // meta, a list of files for the report
    records // each sample's model and library versions
}

def parsed(json) {
    return new groovy.json.JsonSlurperClassic().parseText(json.text)
}

// One set of calls: whose they are, what they are for, and the folder and name of their files.
def metaOf(sample, depth) {
    def id = safeName(sample)
    def own = depth ? [role: 'coverage', folder: id + '/' + id + '.coverages', name: depth[0].name - '.depth.json'] : [:]
    return [sample: sample, id: id, role: 'calls', folder: id, name: id] + own
}

def sliceOf(chunk) {
    return [chunk.resolve('reads.bam'), chunk.resolve('reads.bam.csi'), chunk.resolve('reference.pickle'), []]
}
