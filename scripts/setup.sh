# shellcheck shell=bash
# Creates the toolchain and the build trees inside the checkout. Sourced by ./cnnbench and ./dev, which set $root.
# Every function prints nothing when its work is already done, and is safe to call from several processes at once.

toolchain=${root:?}/.toolchain
micromamba_version=2.3.3-0

fail() {
  echo "cnnbench: $*" >&2
  exit 1
}

# Runs a command while holding the named lock. Its children do not inherit the lock.
locked() {
  local name=$1
  shift
  mkdir -p "$toolchain" || fail "cannot write to $root, where the toolchain and the build go."
  (
    if ! flock --nonblock 9; then
      echo "cnnbench: waiting for another process to finish its set-up" >&2
      flock 9 || fail "cannot lock $toolchain/$name.lock."
    fi
    "$@" 9>&- </dev/null
  ) 9>"$toolchain/$name.lock"
}

download_micromamba() {
  local platform=linux-64 file=$toolchain/micromamba
  [[ $(uname -m) != aarch64 ]] || platform=linux-aarch64
  local url=https://github.com/mamba-org/micromamba-releases/releases/download/$micromamba_version/micromamba-$platform
  local checksum
  if ! { curl -fsSL -o "$file.part" "$url" && checksum=$(curl -fsSL "$url.sha256"); }; then
    fail "cannot download micromamba. Put micromamba, mamba or conda on the PATH, with access to conda-forge."
  fi
  sha256sum --check --status <<<"${checksum%% *}  $file.part" || fail "the micromamba download fails its checksum."
  chmod +x "$file.part"
  mv "$file.part" "$file"
}

# An environment cannot be moved, so its stamp has its place as well as its packages.
stamp_of() {
  echo "# $1"
  cat "$2"
}

environment_is_fresh() {
  stamp_of "$1" "$2" | cmp -s - "$1/created-from.yml"
}

create_environment() {
  local prefix=$1 spec=$2 manager
  environment_is_fresh "$prefix" "$spec" && return
  if ! manager=$(type -P micromamba || type -P mamba || type -P conda); then
    manager=$toolchain/micromamba
    [[ -x $manager ]] || download_micromamba
  fi
  echo "cnnbench: installing the packages of ${spec#"$root/"} into $prefix" >&2
  rm -rf "$prefix"
  CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$manager" env create --quiet --prefix "$prefix" --file "$spec" >&2 ||
    fail "cannot install the packages of $spec. This step needs access to conda-forge."
  stamp_of "$prefix" "$spec" >"$prefix/created-from.yml"
}

# ensure_environment NAME SPEC: makes $toolchain/NAME match the conda file SPEC.
ensure_environment() {
  environment_is_fresh "$toolchain/$1" "$2" || locked "$1" create_environment "$toolchain/$1" "$2"
}

is_configured() {
  [[ $root/build/$1/build.ninja -nt $toolchain/main/created-from.yml ]]
}

is_built() {
  is_configured "$1" && [[ $("$toolchain/main/bin/ninja" -C "$root/build/$1" -n "${@:2}" 2>&1) == *"no work to do"* ]]
}

build_tree() {
  is_built "$@" && return
  local preset=$1 tree=$root/build/$1
  shift
  export PATH=$toolchain/main/bin:$PATH
  export CCACHE_DEPEND=1 # Or each file that is not in the cache would be preprocessed twice.
  unset CFLAGS CXXFLAGS CPPFLAGS LDFLAGS # Another active environment's flags point at its libraries.
  if ! is_configured "$preset"; then
    rm -rf "$tree"
    cmake -S "$root" --preset "$preset" --log-level=WARNING >/dev/null || fail "cmake cannot configure the build."
  fi
  echo "cnnbench: building in $tree" >&2
  local quiet=()
  [[ -t 2 ]] || quiet=(--quiet)
  ninja -C "$tree" -j "$(nproc)" "${quiet[@]}" "$@" >&2 || fail "the build failed."
}

# ensure_built PRESET TARGET...: brings the targets up to date in build/PRESET.
ensure_built() {
  ensure_environment main "$root/environment.yml"
  is_built "$@" || locked build build_tree "$@"
}
