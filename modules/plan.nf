include { fileFlags ; modelFolder ; strataTable } from './shell'

// Checks the inputs, chooses the model, loads or compiles the kernels and cuts the genome into chunks.
// Users' files keep their names, since messages and the default sample name use them.
// A coverage that the reads do not reach has no chunks.
// `options` is the request as flags: -resume sees the values of a map, but not its keys.
process PLAN {
    tag "${request.sample ?: bam.baseName}${request.coverage ? " ${request.coverage}x" : ''}"
    label 'plan'

    input:
    tuple val(request), path(bam, stageAs: 'bam/*'), path(index, stageAs: 'bam/*'), path(model, stageAs: 'model_files/*'), val(names), path(paths, stageAs: 'file*/*', arity: '0..*'), val(options)
    tuple val(strata), path(beds, stageAs: 'stratum*/*', arity: '0..*')
    tuple path(fasta, stageAs: 'ref/*'), path(fasta_indexes, stageAs: 'ref/*')
    path bundled, stageAs: 'bundled'
    path store, stageAs: 'cache'
    val code

    output:
    tuple val(request), path('plan'), path('chunks/*', type: 'dir', arity: '0..*'), emit: plan, optional: true
    tuple val(request), path('reference/*.{fai,gzi}', arity: '0..*'), emit: indexes
    tuple val(request), path('sample.json'), path('*.depth.json', arity: '0..*'), emit: sample
    tuple val(request), path('messages.txt'), emit: messages

    script:
    """
    ${strataTable(strata, beds)}
    ${model ? modelFolder(request.model) : ''}
    DELUNE_CACHE=cache delune_plan.py --bam ${bam} --ref ${fasta} --bundled bundled --outdir . --threads ${task.cpus} \\
        ${strata ? '--stratification strata.tsv' : ''} ${fileFlags(names, paths)} ${options}
    """
}
