# shellcheck shell=bash
# A Docker engine and a base image, on a machine with no bridge network and no image registry.

start_docker() {
    local state=${TMPDIR:-/tmp}/delune-docker
    mkdir -p "$state"
    export DOCKER_HOST=unix://$state/docker.sock
    docker info >/dev/null 2>&1 && return
    dockerd --host "$DOCKER_HOST" --data-root "$state/data" --exec-root "$state/run" --pidfile "$state/pid" \
        --bridge=none --iptables=false >"$state/log" 2>&1 &
    # shellcheck disable=SC2064 # The process id is wanted as it is now.
    trap "kill $! && wait $!" EXIT
    for _ in {1..60}; do
        docker info >/dev/null 2>&1 && return
        sleep 1
    done
    cat "$state/log" >&2
    return 1
}

export DELUNE_BASE_IMAGE=delune.invalid/debian:bookworm DELUNE_BUILD_OPTIONS=--network=host DOCKER_BUILDKIT=0

# Plain Debian that trusts what this machine trusts, so that apt and pip work inside a build.
make_base_image() {
    docker image inspect "$DELUNE_BASE_IMAGE" >/dev/null 2>&1 && return
    local root
    root=$(mktemp -d)
    chmod 755 "$root"
    debootstrap --variant=minbase bookworm "$root" >/dev/null
    rm "$root"/var/cache/apt/archives/*.deb
    cp /etc/ssl/certs/ca-certificates.crt "$root/etc/host-certificates.crt"
    tar -C "$root" -c . | docker import --change 'ENV PIP_CERT=/etc/host-certificates.crt' - "$DELUNE_BASE_IMAGE"
    rm -rf --one-file-system "$root"
}
