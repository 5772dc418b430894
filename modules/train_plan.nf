include { quote ; linkSources } from './shell'

// Checks the samples and their truth, holds regions out, and cuts the examples to be made into chunks.
process TRAIN_PLAN {
    label 'examples'

    input:
    tuple val(sheet), val(folders), path(files, stageAs: 'input?/*')
    tuple path(genome, stageAs: 'genome/*'), path(genome_indexes, stageAs: 'genome/*'), path(held_out, stageAs: 'held_out/*'), path(model, stageAs: 'model/*'), path(bundled, stageAs: 'bundled')
    val options // as flags
    path store, stageAs: 'cache'
    val code

    output:
    path 'plan', emit: plan
    path 'chunks/*', arity: '1..*', emit: chunks
    path 'checkpoints', emit: checkpoints
    path 'stages.txt', emit: stages
    path 'messages.txt', emit: messages

    script:
    """
    ${linkSources(folders, files)}
    printf '%s\\n' ${sheet.collect { line -> quote(line) }.join(' ')} > samples.csv
    DELUNE_CACHE=cache delune_train_plan.py --input samples.csv --bundled bundled --outdir . \\
        ${genome ? "--genome ${genome}" : ''} ${held_out ? "--held_out ${held_out}" : ''} \\
        ${model ? '--model ./model' : ''} ${options}
    """
}
