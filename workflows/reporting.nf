include { REPORT } from '../modules/report'

workflow REPORTING {
    take:
    findings // meta, files. meta.role says what they are: a run, or the benchmark of its calls, first_stage or a coverage.
    scored // If not, a sample has one finding, and its report need not wait for the other samples.
    code

    main:
    def gathered = findings
        .map { meta, paths -> [meta.subMap(['sample', 'id', 'inputs']), [meta.role, paths]] }
        .groupTuple(scored ? [:] : [size: 1])
        .map { meta, parts ->
            [meta] + ['run', 'calls', 'first_stage', 'coverage'].collect { role ->
                parts.findAll { part -> part[0] == role }.collectMany { part -> part[1] }.sort { path -> path.name }
            }
        }
    report = REPORT(gathered, code)

    emit:
    report
}
