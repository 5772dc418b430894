// From parameters to the files that tasks are given. What is in the files is checked by the tasks.

def checkCombination(given) {
    def misplaced = given.workflow == 'call' ? ['vcf'] : ['bam', 'coverages']
    misplaced.findAll { name -> given[name] }.each { name ->
        error("--${name} is for --workflow ${given.workflow == 'call' ? 'benchmark' : 'call'}. Add that, or leave --${name} out.")
    }
    ['confident', 'stratification', 'low_complexity', 'truth_sample', 'coverages', 'vcf'].each { name ->
        if (given[name] && !given.truth) {
            error("--${name} is for scoring the calls. Give a truth set with --truth.")
        }
    }
    if (given.low_complexity && given.benchmark_engine == 'happy') {
        error('--low_complexity is for the built-in engine. For hap.py, list that BED file in --stratification.')
    }
}

def stageable(path, remedy) {
    if (!path.exists() || path.isDirectory()) {
        error("${path.toUriString()}: no such file. ${remedy}")
    }
    if (path.toUriString().contains('$')) {
        error("${path.toUriString()}: Nextflow cannot stage a path that contains \$. Rename or move it.")
    }
    return path
}

// An optional file that was not given is [], which stages nothing.
def inputFile(given, name) {
    return given[name] == null ? [] : stageable(file(given[name], glob: false), "Check the path given to --${name}.")
}

def requiredFile(given, name) {
    return inputFile(given, name) ?: error("--${name} is required. See --help, or try -profile test.")
}

def beside(path, names) {
    return names.collect { name -> path.resolveSibling(name.toString()) }.findAll { other -> other.exists() }
}

def referenceOf(given) {
    def fasta = requiredFile(given, 'ref')
    return [fasta, beside(fasta, ["${fasta.name}.fai", "${fasta.name}.gzi"])]
}

// The sample with all its reads, and once more for each of --coverages.
def samplesOf(given) {
    def bam = requiredFile(given, 'bam')
    def indexes = beside(bam, ['csi', 'bai', 'crai'].collectMany { end -> ["${bam.name}.${end}", "${bam.baseName}.${end}"] })
    def model = modelFiles(given.model)
    def meta = [sample: given.sample, platform: given.platform, model: model ? null : given.model]
    def paths = [bam, indexes.take(1), inputFile(given, 'regions'), model]
    def depths = given.coverages?.tokenize(', xX')?.collect { depth -> depth.toDouble() }?.unique() ?: []
    def thinned = depths.collect { depth -> [meta + [coverage: depth]] + paths + [inputFile(given, 'confident')] }
    return [[meta + [keep_first_stage: given.truth != null]] + paths + [[]]] + thinned
}

// A folder is staged file by file, so that -resume sees a model that was trained again in place.
def modelFiles(name) {
    if (name == null || name in projectDir.resolve('models').list()) {
        return []
    }
    def folder = file(name, glob: false)
    return folder.isDirectory() ? folder.listFiles().findAll { path -> path.isFile() }.sort() : []
}

def callOptions(given) {
    def split = given.split_inputs == null ? workflow.workDir.scheme != 'file' : given.split_inputs
    return given.subMap(['min_mq', 'min_af', 'min_qual', 'pileup_only', 'chunk_size']) + [split_inputs: split]
}

def givenCalls(given) {
    def vcf = requiredFile(given, 'vcf')
    def id = safeName(given.sample ?: vcf.name.replaceAll(/\.(g\.)?[vb]cf(\.b?gz)?$/, ''))
    return [[sample: given.sample, id: id, role: 'calls', folder: id, name: id, foreign: true], vcf]
}

def truthOf(given) {
    if (!given.truth) {
        return []
    }
    def strata = given.stratification ? strataOf(inputFile(given, 'stratification')) : []
    return [
        inputFile(given, 'truth'),
        requiredFile(given, 'confident'),
        inputFile(given, 'regions'),
        inputFile(given, 'low_complexity'),
        strata.collect { stratum -> stratum[0] },
        strata.collect { stratum -> stratum[1] },
    ]
}

// The BED files that the table names are inputs too.
def strataOf(table) {
    def lines = table.getText('UTF-8').replace('\uFEFF', '').readLines().findAll { line -> line.trim() && !line.startsWith('#') }
    def rows = lines.collect { line -> line.trim().tokenize('\t').collect { field -> field.trim() } }
    if (!rows || rows.any { row -> row.size() != 2 }) {
        error("${table.toUriString()}: not a table of strata. Give a name, a tab and the path of a BED file on each line.")
    }
    return rows.collect { row -> [row[0], stageable(table.resolveSibling(row[1]), "${table.name} names it; give paths relative to that file.")] }
}

// For the report.
def inputNames(given) {
    def labels = [
        bam: 'Reads',
        vcf: 'Calls',
        ref: 'Reference',
        regions: 'Regions',
        truth: 'Truth',
        confident: 'Confident regions',
        stratification: 'Stratification',
        low_complexity: 'Low complexity',
    ]
    return labels.findAll { name, _label -> given[name] }.collect { name, label -> [label, inputFile(given, name).name] }
}

// A sample's name as it appears in paths. The VCF keeps the real one.
def safeName(sample) {
    return sample.replaceAll(/^[.-]|[^\w.+-]/, '_').take(60)
}
