# Installs what the stages need on Debian, unless it is there already.

TOOLS=${CONVLANE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/convlane-ci}
export PATH=$TOOLS/bin:$PATH

need_packages() {
    dpkg -s "$@" >/dev/null 2>&1 && return
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@"
}

need_python() {
    [[ -x $TOOLS/python/bin/pip ]] || python3 -m venv "$TOOLS/python"
    "$TOOLS/python/bin/pip" install -q --disable-pip-version-check "$@"
    export PATH=$TOOLS/python/bin:$PATH
}

# Lets cargo build the standard library for other targets, where `rustup target add` cannot fetch.
need_rust_source() {
    local version prefix
    version=$(rustc --version | cut -d' ' -f2)
    prefix=$TOOLS/rust-src-$version
    [[ -d $prefix/lib ]] || micromamba create -qy -p "$prefix" -c conda-forge --no-deps "rust-src=$version"
    export RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$prefix/lib/rustlib/src/rust/library
}

need_cargo_fuzz() {
    need_packages g++
    command -v cargo-fuzz >/dev/null ||
        CARGO_TARGET_DIR=$TOOLS/build cargo install cargo-fuzz --locked --debug --root "$TOOLS"
}
