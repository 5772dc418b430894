include { PLAN } from '../modules/plan'
include { PILEUP } from '../modules/pileup'
include { PHASE } from '../modules/phase'
include { FULL_ALIGNMENT } from '../modules/full_alignment'
include { MERGE } from '../modules/merge'
include { HAPLOTAG } from '../modules/haplotag'
include { flags } from '../modules/shell'
include { parsed } from './inputs'

// Scatters each sample over its chunks, and gathers it as soon as they are done. The arguments are those of CALL.
workflow STAGES {
    take:
    samples
    strata
    reference
    split_inputs
    cache
    code

    main:
    def requested = samples.map { sample -> [sample.request + [split_inputs: split_inputs], sample] }
    def inputs = requested.map { request, sample ->
        [request, sample.bam, sample.index, sample.model, sample.files.keySet().toList(), sample.files.values().toList(), flags(request)]
    }
    PLAN(inputs, strata, reference, projectDir.resolve('models'), cache, code)
    PLAN.out.messages.subscribe { request, messages ->
        messages.readLines().findAll { line -> !request.coverage || line.startsWith('warning') }.each { line -> log.info(line) }
    }

    def described = PLAN.out.sample
        .join(requested)
        .map { request, json, depth, sample -> [request, sample + [meta: metaOf(parsed(json), depth, sample), record: parsed(json), depth: depth]] }
    def planned = described
        .join(PLAN.out.plan)
        .join(PLAN.out.indexes)
        .map { _request, sample, plan, chunks, built ->
            sample + [plan: plan, chunks: chunks.sort(false), reference: [reference[0], built.sort(false) ?: reference[1]]]
        }
    def tasks = planned.flatMap { run ->
        run.chunks.collect { chunk ->
            def reads = split_inputs ? sliceOf(chunk) : [run.bam, run.index] + run.reference
            [run.meta + [chunk: chunk.name, chunks: run.chunks.size()], run.plan, chunk.resolve('windows.pickle')] + reads
        }
    }
    def plans = tasks.map { task -> task.take(2) }

    PILEUP(tasks, code)
    PHASE(plans.join(PILEUP.out.snps), code)
    FULL_ALIGNMENT(plans.join(PILEUP.out.evidence).join(PHASE.out.phasing), code)
    MERGE(gathered(FULL_ALIGNMENT.out.records.mix(PILEUP.out.records)).join(planned.map { run -> [run.meta, run.plan] + run.reference }), code)
    HAPLOTAG(MERGE.out.tags.join(planned.map { run -> [run.meta, run.plan, run.bam, run.index] + run.reference }), code)
    MERGE.out.summary.filter { meta, _summary -> meta.role == 'calls' }.subscribe { _meta, summary -> log.info(summary.text.trim()) }

    calls = MERGE.out.first_stage
        .map { meta, vcf -> [meta + [role: 'first_stage', folder: "${meta.id}/${meta.id}.pileup", name: 'pileup'], vcf] }
        .mix(MERGE.out.vcf)
    findings = described
        .filter { request, _sample -> request.coverage }
        .map { _request, sample -> [sample.meta, sample.depth] }
        .mix(MERGE.out.counts.filter { meta, _counts -> meta.role == 'calls' }.map { meta, counts -> [meta + [role: 'run'], [counts]] })
    records = described.filter { request, _sample -> !request.coverage }.map { _request, sample -> sample.record }

    emit:
    calls
    findings
    records
}

// One set of calls: whose they are, what they are for, and the folder and name of their files.
def metaOf(record, depth, sample) {
    def id = record.id
    def own = depth ? [role: 'coverage', folder: id + '/' + id + '.coverages', name: depth[0].name - '.depth.json'] : [:]
    return [sample: record.sample, id: id, inputs: sample.inputs, large_networks: record.model.large_networks, role: 'calls', folder: id, name: id] + own
}

def sliceOf(chunk) {
    return [chunk.resolve('reads.bam'), chunk.resolve('reads.bam.csi'), chunk.resolve('reference.pickle'), []]
}

// Each set's parts in the chunks' order. A set with a failed chunk is never complete, and is dropped.
def gathered(parts) {
    return parts
        .map { meta, part -> [groupKey(meta - meta.subMap(['chunk', 'chunks']), meta.chunks), [meta.chunk, part]] }
        .groupTuple()
        .map { key, all -> [key.getGroupTarget(), all.sort(false) { part -> part[0] }.collect { part -> part[1] }] }
}
