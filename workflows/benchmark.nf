include { COMPARE } from '../modules/compare'
include { HAPPY_INPUTS } from '../modules/happy_inputs'
include { HAPPY } from '../modules/happy'

workflow BENCHMARK {
    take:
    calls // meta, VCF
    truth // a list: the true VCF, confident regions, regions, low-complexity regions, strata's names, their BED files
    reference // a list: the FASTA and its indexes
    options
    cache
    code

    main:
    // Another caller's VCF may hold several samples. In Delune's own, `--sample` only names the outputs.
    def named = calls.map { meta, vcf ->
        [meta, vcf, [sample: meta.foreign ? meta.sample : meta.name, truth_sample: options.truth_sample ?: meta.sample]]
    }
    def engine = null
    if (options.benchmark_engine == 'happy') {
        engine = HAPPY(HAPPY_INPUTS(named, truth, reference, cache, code))
    }
    else {
        engine = COMPARE(named, truth, reference, cache, code)
    }
    engine.summary.filter { meta, _summary -> meta.role == 'calls' }.subscribe { _meta, summary -> log.info('\n' + summary.text.trim()) }
    findings = engine.scores

    emit:
    findings // meta, a list of files for the report
}
