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

# Lets cargo build the standard library for other targets, where `rustup target add` cannot fetch.
need_rust_source() {
    local version prefix
    version=$(rustc --version | cut -d' ' -f2)
    prefix=$TOOLS/rust-src-$version
    in_turn test -d "$prefix/lib" || in_turn micromamba create -qy -p "$prefix" -c conda-forge --no-deps "rust-src=$version"
    export RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$prefix/lib/rustlib/src/rust/library
}

need_cargo_fuzz() {
    need_packages g++
    command -v cargo-fuzz >/dev/null ||
        CARGO_TARGET_DIR=$TOOLS/build cargo install cargo-fuzz --locked --debug --root "$TOOLS"
}

# Adds targets that have no `std`. Where rustup cannot fetch one, it is built from source and put
# where rustup would, so that everything after it builds on stable Rust as a user's firmware does.
need_targets() {
    local target
    for target; do
        in_turn bash -euc 'source .ci/tools.sh; add_target "$0"' "$target"
    done
}

add_target() {
    local libraries empty=$TOOLS/empty
    libraries=$(rustc --print target-libdir --target "$1")
    compgen -G "$libraries/libcore-*.rlib" >/dev/null && return
    timeout 120 rustup target add "$1" && return
    # The lock is held already.
    in_turn() { "$@"; }
    need_rust_source
    mkdir -p "$empty/src" "$libraries"
    cd "$empty"
    printf '[package]\nname = "empty"\nedition = "2024"\n[workspace]\n' >Cargo.toml
    echo '#![no_std]' >src/lib.rs
    RUSTFLAGS=-Cembed-bitcode=yes cargo build -q --release -Zbuild-std=core,alloc --target "$1" --target-dir target
    cp "target/$1"/release/deps/lib{alloc,compiler_builtins,core}-*.rlib "$libraries"
}
