// Help and validation from nextflow_schema.json, with no plugin.

def groups() {
    return new groovy.json.JsonSlurper().parseText(projectDir.resolve('nextflow_schema.json').text)['$defs'].values()
}

def help() {
    def lines = [
        "Delune ${workflow.manifest.version}: ${workflow.manifest.description}",
        '',
        '  nextflow run . -profile docker --bam reads.bam --ref ref.fa',
    ]
    groups().each { group ->
        lines.addAll(['', group.title])
        group['properties'].each { name, rule ->
            def choices = rule['enum'] ? " One of: ${rule['enum'].join(', ')}." : ''
            def usual = rule['default'] ? " Default: ${rule['default']}." : ''
            lines.add("  --${name.padRight(18)}${rule.description}${choices}${usual}")
        }
    }
    return lines.join('\n')
}

// Every parameter of the schema, in its own type. On the command line any of them may arrive as text.
def checkedParameters(given) {
    def rules = groups().collectEntries { group -> group['properties'] }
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
    if (rule['enum'] && !(text in rule['enum'])) {
        error("--${name} must be one of ${rule['enum'].join(', ')}, not '${text}'.${suggestion(text, rule['enum'], '')}")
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
