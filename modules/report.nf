include { flags ; quote } from './shell'

// One HTML page on a run, its benchmarks, or both.
process REPORT {
    tag "${meta.id}"
    label 'report'

    input:
    tuple val(meta), path(run, stageAs: 'run/*'), path(scores, stageAs: 'scores/*'), path(first_stage, stageAs: 'first_stage/*'), path(coverages, stageAs: 'coverages/*', arity: '0..*')
    val code

    output:
    tuple val(meta), path("${meta.id}/${meta.id}.report.html")

    script:
    def depths = coverages.groupBy { path -> path.name.replaceAll(/x\..*/, '') }.values()
    """
    delune_report.py --output ${meta.id}/${meta.id}.report.html ${flags(meta.subMap(['sample']))} \\
        ${run ? "--run ${run}" : ''} ${scores ? "--benchmark ${scores}" : ''} ${first_stage ? "--first_stage ${first_stage}" : ''} \\
        ${depths.collect { paths -> "--coverage ${paths.join(' ')}" }.join(' ')} \\
        ${meta.inputs.collect { label, name -> "--input ${quote(label)} ${quote(name)}" }.join(' ')}
    """
}
