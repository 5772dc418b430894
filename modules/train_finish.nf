include { linkSources } from './shell'

// Puts the model together, scores it on the held-out regions, and writes its card and report.
process TRAIN_FINISH {
    label 'examples'

    input:
    path fitted, stageAs: 'fitted/*'
    tuple val(folders), path(files, stageAs: 'input?/*')
    path plan
    path store, stageAs: 'cache'
    val code

    output:
    path 'model/*', emit: model
    path 'summary.txt', emit: summary

    script:
    """
    ${linkSources(folders, files)}
    DELUNE_CACHE=cache delune_train_finish.py --plan ${plan} --fitted fitted --output model > summary.txt
    """
}
