// Users' text on a command line.

def quote(text) {
    return "'" + text.toString().replace("'", "'\\''") + "'"
}

// [a: 1, b: true, c: null] is `--a='1' --b`. The equals sign protects a value that starts with a dash.
def flags(options) {
    return options
        .findAll { _name, value -> !(value == null || (value instanceof Boolean && !value)) }
        .collect { name, value -> value instanceof Boolean ? "--${name}" : "--${name}=${quote(value)}" }
        .join(' ')
}
