include { flags } from '../modules/shell'
include { sourceFiles ; sourceSheet } from '../modules/train_sources'
include { TRAIN_PLAN } from '../modules/train_plan'
include { TRAIN_EXAMPLES as PILEUP_EXAMPLES ; TRAIN_EXAMPLES as FULL_ALIGNMENT_EXAMPLES } from '../modules/train_examples'
include { TRAIN_FIT as PILEUP_FIT ; TRAIN_FIT as FULL_ALIGNMENT_FIT } from '../modules/train_fit'
include { TRAIN_FINISH } from '../modules/train_finish'

workflow TRAIN {
    take:
    samples // a value channel: a list of maps of sample, platform, bam, index, ref, ref_indexes, truth, confident, regions
    files // a map: genome, genome_indexes, held_out, model, bundled
    options
    cache // the folder of compiled kernels, or []
    code

    main:
    def sources = samples.map { rows -> rows.withIndex().collect { row, number -> row + [number: number] } }
    def planned = TRAIN_PLAN(
        sources.map { rows -> [sourceSheet(rows)] + sourceFiles(rows) },
        [files.genome, files.genome_indexes, files.held_out, files.model, files.bundled],
        flags(options),
        cache,
        code,
    )
    planned.messages.subscribe { messages -> messages.eachLine { line -> log.info(line) } }

    // A chunk's name is NUMBER.SOURCE.pickle.
    def chunks = planned.chunks
        .map { paths -> [paths] }
        .combine(sources.map { rows -> [rows] })
        .flatMap { paths, rows ->
            paths.collect { chunk -> [chunk.name, chunk] + sourceFiles([rows[chunk.name.tokenize('.')[1].toInteger()]]) }
        }
    def first = PILEUP_EXAMPLES(
        chunks.map { _name, chunk, folders, paths -> ['pileup', chunk, folders, paths, [], []] },
        planned.plan,
        cache,
        code,
    )
    def pileup = PILEUP_FIT('pileup', first.examples.collect(sort: true), planned.plan, planned.checkpoints, code)

    // The first network chooses and phases the second's examples. Clair has no second.
    def two_stages = planned.stages.filter { stages -> 'full_alignment' in stages.readLines() }
    def second = FULL_ALIGNMENT_EXAMPLES(
        chunks
            .join(first.made.map { name, made -> [name.toString(), made] })
            .combine(pileup.fitted)
            .combine(two_stages)
            .map { _name, chunk, folders, paths, made, fitted, _stages -> ['full_alignment', chunk, folders, paths, made, fitted] },
        planned.plan,
        cache,
        code,
    )
    def full_alignment = FULL_ALIGNMENT_FIT('full_alignment', second.examples.collect(sort: true), planned.plan, planned.checkpoints, code)

    def fitted = pileup.fitted.mix(full_alignment.fitted).collect(sort: true)
    def finished = TRAIN_FINISH(fitted, sources.map { rows -> sourceFiles(rows) }, planned.plan, cache, code)
    finished.summary.subscribe { summary -> log.info('\n' + summary.text.trim()) }
    model = finished.model

    emit:
    model // the files of the model's folder
}
