include { flags } from './shell'

// Checks the inputs, chooses the model, compiles the kernels and cuts the genome into chunks.
// Users' files keep their names, since messages and the default sample name use them.
process PLAN {
    tag "${meta.sample ?: bam.baseName}"
    label 'plan'

    input:
    tuple val(meta), path(bam, stageAs: 'bam/*'), path(index, stageAs: 'bam/*'), path(regions, stageAs: 'regions/*'), path(model, stageAs: 'model/*')
    tuple path(fasta, stageAs: 'ref/*'), path(fasta_indexes, stageAs: 'ref/*')
    path bundled, stageAs: 'bundled'
    val options
    val code

    output:
    tuple val(meta), path('plan'), path('sample.txt'), path('chunks/*', type: 'dir', arity: '1..*'), path('reference/*.{fai,gzi}', arity: '0..*'), emit: plan
    tuple val(meta), path('messages.txt'), emit: messages

    script:
    """
    delune_plan.py --bam ${bam} --ref ${fasta} --bundled bundled --outdir . --threads ${task.cpus} \\
        ${regions ? "--regions ${regions}" : ''} ${model ? '--model model' : ''} ${flags(meta + options)}
    """
}
