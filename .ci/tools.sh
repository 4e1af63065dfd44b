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
    in_turn test -x "$folder/bin/pip" || in_turn python3 -m venv "$folder"
    in_turn "$folder/bin/pip" install -q --disable-pip-version-check "$@"
    export PATH=$folder/bin:$PATH
}

need_targets() {
    local target
    for target; do
        in_turn bash -euc 'source .ci/tools.sh; add_target "$0"' "$target"
    done
}

# Where rustup cannot fetch a target without `std`, it is built from source and put where rustup
# would. So everything after it builds on stable Rust, as a user's firmware does.
add_target() {
    local libraries empty=$TOOLS/empty
    libraries=$(rustc --print target-libdir --target "$1")
    compgen -G "$libraries/libcore-*.rlib" >/dev/null && return
    RUST_BACKTRACE=0 rustup target add "$1" && return
    rustup component add rust-src
    mkdir -p "$empty/src" "$libraries"
    cd "$empty"
    printf '[package]\nname = "empty"\nedition = "2024"\n[workspace]\n' >Cargo.toml
    echo '#![no_std]' >src/lib.rs
    rm -rf target
    RUSTC_BOOTSTRAP=1 RUSTFLAGS=-Cembed-bitcode=yes cargo build -q --release -Zbuild-std=core,alloc \
        --target "$1" --target-dir target
    find "target/$1" -regextype egrep -regex '.*/lib(alloc|compiler_builtins|core)-[0-9a-f]+\.(rlib|rmeta)' \
        -exec cp {} "$libraries" \;
}

need_cargo_fuzz() {
    need_packages g++
    command -v cargo-fuzz >/dev/null ||
        CARGO_TARGET_DIR=$TOOLS/build cargo install cargo-fuzz --locked --debug --root "$TOOLS"
}
