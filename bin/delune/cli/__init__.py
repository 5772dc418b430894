"""One module a command: arguments, messages and exit codes."""
