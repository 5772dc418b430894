// Users' text on a command line.

def quote(text) {
    return "'" + text.toString().replace("'", "'\\''") + "'"
}

// [a: 1, b: true, c: null, d: []] is `--a='1' --b`. The equals sign protects a value that starts with a dash.
def flags(options) {
    return options
        .findAll { _name, value -> !(value == null || (value instanceof Boolean && !value) || (value instanceof Collection && !value)) }
        .collect { name, value -> value instanceof Boolean ? "--${name}" : "--${name}=${quote(value)}" }
        .join(' ')
}

// The same for any number of options that name a file, with the files where they were staged.
def fileFlags(names, paths) {
    return flags([names, paths.toList()].transpose().collectEntries())
}

// The command that gives a model's staged files their folder's name, by which a Clair3 model is known.
def modelFolder(path) {
    return "mkdir model && mv model_files ${quote(path)}"
}

// The command that writes strata.tsv, with the BED files where they were staged.
def strataTable(names, beds) {
    def fields = [names, beds.toList()].transpose().collect { name, bed -> "${quote(name)} ${bed.toStringEscape()}" }
    return names ? "printf '%s\\t%s\\n' ${fields.join(' ')} > strata.tsv" : ''
}

// The command that links staged files into folders. Each was staged in a folder of its own, since names may repeat.
def linkSources(folders, files) {
    return [folders, files.toList()].transpose().collect { folder, path -> "mkdir -p ${folder}; ln -s ${quote('../../' + path.toString())} ${folder}/" }.join('; ')
}
