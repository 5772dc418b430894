// The samples of a run, from its parameters or its samplesheet.

include { SAMPLESHEET } from '../modules/samplesheet'
include { REFUSE } from '../modules/refuse'
include { namesIn ; filesIn } from './parameters'
include { beside ; faultOf ; inputFile ; inputFiles ; requiredFile ; readsIndex ; fastaIndexes } from './inputs'
include { modelFiles ; truthNames ; inputNames ; safeName ; parsed } from './inputs'

// A row has the value of every parameter, with paths for files and `model_files`. A sheet's cells replace those values.
workflow ROWS {
    take:
    given
    code

    main:
    def base = given + inputFiles(given, ['bam', 'ref'] + filesIn('calling') + truthNames()) + [model_files: givenModelFiles(given)]
    rows = null
    if (given.input) {
        def sheet = inputFile(given, 'input')
        def listed = SAMPLESHEET(sheet, given.workflow == 'train', code).map { json, messages ->
            messages.eachLine { line -> log.info(line) }
            parsed(json).collect { cells -> base + located(cells, sheet) }.collect { row -> row + [fault: row.fault ?: conflictIn(row)] }
        }
        REFUSE(listed.flatMap { all -> all.findAll { row -> row.fault }.collect { row -> [row.sample, row.fault] } })
        // A model must not be trained on fewer samples than were listed.
        rows = listed.filter { all -> given.workflow == 'call' || !all.any { row -> row.fault } }.map { all -> all.findAll { row -> !row.fault } }
    }
    else {
        def only = base + [bam: requiredFile(given, 'bam'), ref: requiredFile(given, 'ref')]
        rows = conflictIn(only) ? error(conflictIn(only)) : channel.value([only])
    }

    emit:
    rows // one list of them all
}

def givenModelFiles(given) {
    return given.model ? modelFiles(given.model, file(given.model, glob: false)) : []
}

def located(cells, sheet) {
    def paths = cells.subMap(['bam', 'ref', 'regions', 'truth', 'confident']).collectEntries { name, text -> [name, pathIn(sheet, text)] }
    def fault = paths.values().findResult { path -> faultOf(path, "${sheet.name} names it; a relative path starts from that file's folder.") }
    def model = cells.model ? [model_files: modelFiles(cells.model, pathIn(sheet, cells.model))] : [:]
    return cells + paths + model + [fault: fault]
}

// What else keeps a row from being run, or null. An earlier run's output may be an input, which publishing would replace.
def conflictIn(row) {
    if (row.workflow == 'train') {
        return row.ref ? null : 'it has no reference. Give --ref, or fill in the column ref.'
    }
    def outdir = file(row.outdir, glob: false).toAbsolutePath().normalize()
    def suffixes = ['vcf.gz', 'g.vcf.gz', 'pileup.vcf.gz']
    suffixes += (row.ploidy?.toString() == '1' ? ['mask.bed'] : []) + (row.haplotag ? ['haplotagged.bam', 'haplotagged.cram'] : [])
    def replaced = givenFiles(row).find { path ->
        def id = row.sample ? safeName(row.sample) : path.parent?.name
        suffixes.any { suffix -> path == outdir.resolve("${id}/${id}.${suffix}") }
    }
    return replaced ? "${replaced.toUriString()}: an output would replace this input. Choose another --outdir." : null
}

// An earlier run's outputs that this one does not replace would pass for its own. Those that it reads stay.
def setAsideEarlier(record, outdir, inputs) {
    def folder = file(outdir, glob: false).toAbsolutePath().normalize().resolve(record.id)
    def earlier = record.not_written.collect { suffix -> folder.resolve(record.id + suffix) }.findAll { path -> path.exists() && !(path.toUriString() in inputs) }
    earlier.each { path ->
        folder.resolve('earlier').mkdirs()
        beside(path, ['', '.tbi', '.csi', '.bai', '.crai'].collect { end -> path.name + end }).each { own -> own.moveTo(folder.resolve("earlier/${own.name}")) }
        log.info("Moved an earlier run's ${path.name} to ${folder.resolve('earlier').toUriString()}.")
    }
}

def inputsOf(rows) {
    return rows.collectMany { row -> givenFiles(row) }.collect { path -> path.toUriString() }.toSet()
}

def givenFiles(row) {
    return row.subMap(['bam'] + filesIn('calling') + truthNames()).values().findAll { path -> path }.collect { path -> path.toAbsolutePath().normalize() }
}

def pathIn(sheet, text) {
    return text ==~ '/.*|\\w+://.*' ? file(text, glob: false) : sheet.resolveSibling(text)
}

// The sample with all its reads, and once more for each of --coverages. A request holds the first task's plain options.
def samplesToCall(row) {
    def request = row.subMap(['sample', 'chunk_size'] + namesIn('calling') - filesIn('calling')).findAll { _name, value -> value != null }
    if (row.model_files) {
        request.model = 'model/' + row.model_files[0].toAbsolutePath().normalize().parent.name
    }
    def sample = [
        bam: row.bam,
        index: readsIndex(row.bam),
        model: row.model_files,
        files: row.subMap(filesIn('calling') + truthNames() - 'stratification').findAll { _name, path -> path },
        inputs: inputNames(row),
    ]
    def depths = row.coverages?.tokenize(', xX')?.collect { depth -> depth.toDouble() }?.unique() ?: []
    def scored = row.truth ? [keep_first_stage: true, truth_sample: row.truth_sample] : [:]
    return ([scored] + depths.collect { depth -> [coverage: depth] }).collect { more -> sample + [request: request + more] }
}

def sampleToTrainOn(row) {
    def paths = ['bam', 'ref', 'truth', 'confident', 'regions'].collectEntries { name -> [name, row[name] ?: []] }
    return row.subMap(['sample', 'platform']) + paths + [index: readsIndex(row.bam), ref_indexes: fastaIndexes(row.ref)]
}

def trainingFiles(given) {
    def result = file(given.outdir, glob: false).resolve('model').normalize()
    if (result.exists()) {
        error("${result.toUriString()}: a model is already here. Move it, or choose another --outdir.")
    }
    def genome = inputFile(given, 'genome')
    def model = [model: givenModelFiles(given), bundled: projectDir.resolve('models')]
    return [genome: genome, genome_indexes: fastaIndexes(genome), held_out: inputFile(given, 'held_out')] + model
}

def trainingOptions(given) {
    return given.subMap(namesIn('training') - filesIn('training') + 'platform') + [model: givenModelFiles(given) ? null : given.model]
}
