// Help and validation from nextflow_schema.json, with no plugin.

def groups() {
    return new groovy.json.JsonSlurper().parseText(projectDir.resolve('nextflow_schema.json').text)['$defs']
}

// A parameter in the group `calling` or `training` reaches the first task under its own name.
def namesIn(group) {
    return groups()[group]['properties'].keySet().toList()
}

def filesIn(group) {
    return groups()[group]['properties'].findAll { _name, rule -> rule.format == 'file-path' }.keySet().toList()
}

def help() {
    def lines = [
        "Delune ${workflow.manifest.version}: ${workflow.manifest.description}",
        '',
        '  nextflow run . -profile docker --bam reads.bam --ref ref.fa',
    ]
    groups().values().each { group ->
        lines.addAll(['', group.title])
        group['properties'].each { name, rule ->
            def choices = rule['enum'] ? " One of: ${rule['enum'].join(', ')}." : ''
            def usual = rule['default'] ? " Default: ${rule['default']}." : ''
            lines.add("  --${name.padRight(23)}${rule.description}${choices}${usual}")
        }
    }
    return lines.join('\n')
}

// Every parameter of the schema, in its own type. On the command line any of them may arrive as text.
def checkedParameters(given) {
    def rules = groups().values().collectEntries { group -> group['properties'] }
    given.keySet().each { name ->
        if (!rules.containsKey(name)) {
            error("--${name} is not a parameter.${suggestion(name, rules.keySet(), '--')} See --help.")
        }
    }
    return rules.collectEntries { name, rule -> [name, given[name] == null ? null : checked(name, given[name], rule)] }
}

def suggestion(word, choices, prefix) {
    def closest = choices.toList().closest(word.toLowerCase())
    return closest ? " Did you mean ${prefix}${closest[0]}?" : ''
}

def checked(name, value, rule) {
    def text = value.toString()
    if (rule.type == 'boolean') {
        if (!(text.toLowerCase() in ['true', 'false'])) {
            error("--${name} must be true or false, not '${text}'.")
        }
        return text.toBoolean()
    }
    // Nextflow turns an option with no value into true.
    if (text in ['true', '']) {
        error("--${name} needs a value. ${rule.description}")
    }
    if (rule.type != 'string') {
        return checkedNumber(name, text, rule)
    }
    if (rule['enum']) {
        return rule['enum'].find { choice -> choice.equalsIgnoreCase(text) } ?: error("--${name} must be one of ${rule['enum'].join(', ')}, not '${text}'.${suggestion(text, rule['enum'], '')}")
    }
    if (rule.pattern && !(text ==~ rule.pattern)) {
        error("--${name} cannot be '${text}'. ${rule.description}")
    }
    return value instanceof Number ? asTyped(name, text) : text
}

def checkedNumber(name, text, rule) {
    if (!text.isBigDecimal() || (rule.type == 'integer' && text.toBigDecimal().remainder(1.0) != 0)) {
        error("--${name} must be ${rule.type == 'integer' ? 'a whole number' : 'a number'}, not '${text}'.")
    }
    def number = text.toBigDecimal()
    if (number < rule.minimum || (rule.maximum != null && number > rule.maximum)) {
        def limits = rule.maximum == null ? "at least ${rule.minimum}" : "from ${rule.minimum} to ${rule.maximum}"
        error("--${name} must be ${limits}, not ${text}.")
    }
    return rule.type == 'integer' ? number.toLong() : number
}

// Nextflow before 26.04 reads `--sample 007` as the number 7. The command line still has the text.
def asTyped(name, text) {
    def typed = (workflow.commandLine ?: '') =~ "--${name}[ =]'?([-+.0-9]+)"
    return typed.find() ? typed.group(1) : text
}

def checkCombination(given) {
    def scoring = namesIn('benchmarking') - ['benchmark_engine', 'happy_image']
    def taken = [
        call: ['bam', 'input'] + namesIn('calling') + (scoring - 'vcf'),
        train: ['bam', 'input', 'platform', 'model', 'regions', 'truth', 'confident'] + namesIn('training'),
        benchmark: ['regions'] + (scoring - 'coverages'),
    ]
    taken.each { other, names ->
        (names - taken[given.workflow]).findAll { name -> isGiven(given[name]) }.each { name ->
            error("--${name} is for --workflow ${other}. Add that, or leave --${name} out.")
        }
    }
    def training = given.workflow == 'train'
    (['bam', 'sample'] + (training ? [] : ['truth'])).findAll { name -> given.input && given[name] }.each { name ->
        error("--${name} is for one sample, and --input for many. Give only one of them.")
    }
    scoring.findAll { name -> given[name] && !given.truth && !training }.each { name ->
        error("--${name} is for scoring the calls. Give a truth set with --truth.")
    }
    if (given.low_complexity && given.benchmark_engine == 'happy') {
        error('--low_complexity is for the built-in engine. For hap.py, list that BED file in --stratification.')
    }
}

def isGiven(value) {
    return value instanceof Boolean ? value : value != null
}
