include { REPORT } from '../modules/report'

workflow REPORTING {
    take:
    findings // meta, files. meta.role says what they are: a run, or the benchmark of its calls, first_stage or a coverage.
    inputs // a list of labels and file names
    code

    main:
    def gathered = findings
        .map { meta, paths -> [meta.subMap(['sample', 'id']), [meta.role, paths]] }
        .groupTuple()
        .map { meta, parts ->
            [meta] + ['run', 'calls', 'first_stage', 'coverage'].collect { role ->
                parts.findAll { part -> part[0] == role }.collectMany { part -> part[1] }.sort { path -> path.name }
            }
        }
    report = REPORT(gathered, inputs, code)

    emit:
    report
}
