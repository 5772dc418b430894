# shellcheck shell=bash
# Sourced by `run` and `tests/run`. Each function installs what is missing under .env/ and puts it on PATH.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
DELUNE_ENV=${DELUNE_ENV:-$ROOT/.env}
NEXTFLOW_VERSION=25.04.4

fail() {
    echo "error: $*" >&2
    exit 1
}

find_python() {
    local name
    for name in ${PYTHON:-python3 python3.13 python3.12 python3.11}; do
        if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$name"
            return
        fi
    done
    fail "found no Python 3.11 or later. Install one, or name it in the variable PYTHON."
}

# requirements [EXTRA...]
requirements() {
    local python
    python=$(find_python) && "$python" "$ROOT/scripts/requirements.py" "$@"
}

# use_python NAME REQUIREMENTS
use_python() {
    local folder=$DELUNE_ENV/$1 python stamp
    python=$(find_python)
    # The folder counts because an environment does not survive a move.
    stamp=$({ echo "$folder $2" && cat "$ROOT/constraints.txt"; } | cksum)
    if [[ ! -x $folder/bin/python || $(cat "$folder/installed" 2>/dev/null) != "$stamp" ]]; then
        echo "Installing Python packages in $folder" >&2
        rm -f "$folder/installed"
        "$python" -m venv "$folder" ||
            fail "$folder: cannot make a Python environment. Install python3-venv, or set DELUNE_ENV to a writable folder."
        echo "$2" >"$folder/requirements.txt"
        (cd "$ROOT" && "$folder/bin/python" -m pip install --quiet --disable-pip-version-check \
            --requirement "$folder/requirements.txt" --constraint constraints.txt) ||
            fail "$folder: pip could not install the packages. Check the network and pip's message above, then run again."
        echo "$stamp" >"$folder/installed"
    fi
    export PATH=$folder/bin:$PATH
}

nextflow_from_installer() {
    [[ ${NXF_OFFLINE:-} != true ]] &&
        python3 -c 'import socket, sys, urllib.request as web; socket.setdefaulttimeout(20); web.urlretrieve(*sys.argv[1:])' \
            "${NEXTFLOW_INSTALLER:-https://get.nextflow.io}" "$1/nextflow" 2>/dev/null &&
        chmod +x "$1/nextflow" && "$1/nextflow" -version >/dev/null
}

nextflow_from_maven() {
    command -v mvn >/dev/null &&
        mvn --quiet --batch-mode --file "$ROOT/scripts/pom.xml" dependency:copy-dependencies \
            -Dnextflow.version="$NEXTFLOW_VERSION" -DoutputDirectory="$1/jars" >&2 &&
        cp "$ROOT/scripts/nextflow-from-jars" "$1/nextflow"
}

use_nextflow() {
    command -v nextflow >/dev/null && return
    local folder=$DELUNE_ENV/nextflow-$NEXTFLOW_VERSION java
    java=$("${JAVA_HOME:+$JAVA_HOME/bin/}java" -version 2>&1 | sed -n 's/.* version "\([0-9]*\).*/\1/p') || true
    ((${java:-0} >= 17)) || fail "Nextflow needs Java 17 or later. Install it, or point JAVA_HOME at it."
    export NXF_VER=${NXF_VER:-$NEXTFLOW_VERSION}
    if [[ ! -d $folder ]]; then
        echo "Installing Nextflow in $folder" >&2
        mkdir -p "$folder.partial"
        nextflow_from_installer "$folder.partial" || nextflow_from_maven "$folder.partial" ||
            fail "could not get Nextflow from its installer or through Maven. Check the network, or put nextflow on PATH."
        mv "$folder.partial" "$folder"
    fi
    export PATH=$folder:$PATH
}
