# Installs what the stages need on Debian, unless it is there already.

TOOLS=${CONVLANE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/convlane-ci}
export PATH=$TOOLS/bin:$PATH

# Stages run side by side, and installers must not.
in_turn() {
    mkdir -p "$TOOLS"
    flock "$TOOLS/lock" "$@"
}

need_packages() {
    dpkg -s "$@" >/dev/null 2>&1 && return
    in_turn apt-get update -qq
    DEBIAN_FRONTEND=noninteractive in_turn apt-get install -qq -y --no-install-recommends "$@"
}

need_python() {
    local folder=$TOOLS/python-${1%%=*}
    [[ -x $folder/bin/pip ]] || python3 -m venv "$folder"
    "$folder/bin/pip" install -q --disable-pip-version-check "$@"
    export PATH=$folder/bin:$PATH
}

need_targets() {
    in_turn rustup target add "$@"
}

need_cargo_fuzz() {
    need_packages g++
    command -v cargo-fuzz >/dev/null ||
        CARGO_TARGET_DIR=$TOOLS/build cargo install cargo-fuzz --locked --debug --root "$TOOLS"
}
