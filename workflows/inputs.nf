// From parameters to the files that tasks are given. What is in the files is checked by the tasks.

// Why Nextflow cannot stage a file, or null.
def faultOf(path, remedy) {
    if (!path.exists() || path.isDirectory()) {
        return "${path.toUriString()}: no such file. ${remedy}"
    }
    return path.toUriString().contains('$') ? "${path.toUriString()}: Nextflow cannot stage a path that contains \$. Rename or move it." : null
}

def stageable(path, remedy) {
    def fault = faultOf(path, remedy)
    return fault ? error(fault) : path
}

// An optional file that was not given is [], which stages nothing.
def inputFile(given, name) {
    return given[name] == null ? [] : stageable(file(given[name], glob: false), "Check the path given to --${name}.")
}

def requiredFile(given, name) {
    return inputFile(given, name) ?: error("--${name} is required. See --help, or try -profile test.")
}

// Those of the named files that were given, by name.
def inputFiles(given, names) {
    return names.findAll { name -> given[name] }.collectEntries { name -> [name, inputFile(given, name)] }
}

def beside(path, names) {
    return names.collect { name -> path.resolveSibling(name.toString()) }.findAll { other -> other.exists() }
}

def fastaIndexes(fasta) {
    return fasta ? beside(fasta, ["${fasta.name}.fai", "${fasta.name}.gzi"]) : []
}

// A list of none or one: the newest, if there are several.
def readsIndex(bam) {
    def ends = bam.extension == 'cram' ? ['crai'] : ['csi', 'bai', 'crai']
    def found = beside(bam, ends.collectMany { end -> ["${bam.name}.${end}", "${bam.baseName}.${end}"] })
    return found ? [found.max { index -> index.lastModified() }] : []
}

def referenceOf(given) {
    def fasta = requiredFile(given, 'ref')
    return [fasta, fastaIndexes(fasta)]
}

// A folder is staged file by file, so that -resume sees a model that was trained again in place.
// Any other model is a name, with no files. As in `delune call`, a folder that holds a model goes before a name.
def modelFiles(name, folder) {
    def holds_model = ['model.json', 'pileup.pt', 'pileup.index'].any { mark -> folder.resolve(mark).exists() }
    if (!holds_model && (name in projectDir.resolve('models').list() || !folder.isDirectory())) {
        return []
    }
    return folder.listFiles().findAll { path -> path.isFile() }.sort()
}

def givenCalls(given) {
    def vcf = requiredFile(given, 'vcf')
    def id = safeName(given.sample ?: vcf.name.replaceAll(/\.(g\.)?[vb]cf(\.b?gz)?$/, ''))
    def inputs = inputNames(inputFiles(given, ['vcf', 'ref', 'regions'] + truthNames()))
    return [[sample: given.sample, id: id, role: 'calls', folder: id, name: id, foreign: true, inputs: inputs], vcf]
}

def truthNames() {
    return ['truth', 'confident', 'stratification', 'low_complexity']
}

def truthOf(given) {
    if (!given.truth) {
        return []
    }
    return [inputFile(given, 'truth'), requiredFile(given, 'confident'), inputFile(given, 'regions'), inputFile(given, 'low_complexity')] + strataOf(given)
}

// Their names and their BED files, which are inputs too.
def strataOf(given) {
    def table = inputFile(given, 'stratification')
    if (!table) {
        return [[], []]
    }
    def lines = table.getText('UTF-8').replace('\uFEFF', '').readLines().findAll { line -> line.trim() && !line.startsWith('#') }
    def rows = lines.collect { line -> line.trim().tokenize('\t').collect { field -> field.trim() } }
    if (!rows || rows.any { row -> row.size() != 2 }) {
        error("${table.toUriString()}: not a table of strata. Give a name, a tab and the path of a BED file on each line.")
    }
    return rows.collect { row -> [row[0], stageable(table.resolveSibling(row[1]), "${table.name} names it; give paths relative to that file.")] }.transpose()
}

// For the report: a label and a file name for each input.
def inputNames(paths) {
    def labels = [
        bam: 'Reads',
        vcf: 'Calls',
        ref: 'Reference',
        regions: 'Regions',
        sites: 'Sites',
        primers: 'Primers',
        par: 'Pseudoautosomal regions',
        truth: 'Truth',
        confident: 'Confident regions',
        stratification: 'Stratification',
        low_complexity: 'Low complexity',
    ]
    return labels.findAll { name, _label -> paths[name] }.collect { name, label -> [label, paths[name].name] }
}

// The rule of safe_name in the package, for names that are needed before any task has run.
def safeName(name) {
    return name.replaceAll(/^[.-]|[^\w.+-]/, '_').take(60) ?: 'sample'
}

def parsed(json) {
    return new groovy.json.JsonSlurperClassic().parseText(json.text)
}
