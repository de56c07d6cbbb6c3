# shellcheck shell=bash
# The relocatable archive. Sourced by ./dev, after setup.sh.

most_archive_mib=55

# The toolchain's libraries that these files load. The C library, the driver, cuDNN and NCCL are the host's.
toolchain_libraries() {
  ldd "$@" | sed -n "s|.* => \(${toolchain:?}/.*\) (0x.*|\1|p" | sort -u
}

# Unpacked elsewhere and with an empty environment, it must train, and load nothing of the toolchain's.
try_archive() (
  elsewhere=$(mktemp -d)
  trap 'rm -r "$elsewhere"' EXIT
  tar --extract --file "$1" --strip-components=1 --directory "$elsewhere"
  cd "$elsewhere" || exit
  env -i CNNBENCH_CACHE_DIR="$elsewhere" bin/cnnbench --device=cpu --model=lenet --num_batches=1 >/dev/null
  [[ $(env -i bin/cnnbench info --device=gpu) == *"CUDA"*"runtime"* || ! -f lib/libcnnbench_cuda.so ]] ||
    fail "the archive cannot load its GPU back end."
  [[ -z $(toolchain_libraries bin/cnnbench lib/*) ]] || fail "the archive loads libraries from $toolchain."
)

package() {
  ensure_built release cnnbench
  local tree=${root:?}/build/release name folder archive file
  name=$("$tree/cnnbench" --version | tr ' ' -)
  folder=$root/dist/$name
  archive=$folder.tar.xz
  rm -rf "$folder"
  mkdir -p "$folder"/{bin,lib,bench}

  cp "$tree/cnnbench" "$folder/bin"
  if [[ -f $tree/libcnnbench_cuda.so ]]; then
    cp "$tree/libcnnbench_cuda.so" "$folder/lib"
  else
    echo "cnnbench: the build found no nvcc or no cuDNN, so this archive is for CPUs only." >&2
  fi
  local own=("$folder"/{bin,lib}/*cnnbench*)
  for file in "${own[@]}"; do
    [[ -f $file ]] || continue
    toolchain_libraries "$file" | xargs -d '\n' cp -L -t "$folder/lib"
    cmake -D "file=$file" -P "$root/cmake/relocate.cmake"
  done
  strip --strip-unneeded "$folder"/{bin,lib}/*

  cp "$root"/bench/{qualify,runs,peer}.py "$folder/bench"
  ln -s bench/qualify.py "$folder/qualify"
  cp -r "$root"/{README.md,LICENSE,docs} "$folder"
  XZ_OPT=-T0 tar --create --xz --file "$archive" --owner=0 --group=0 --directory "$root/dist" "$name"
  rm -r "$folder"

  local mib=$(($(stat -c %s "$archive") / 1048576))
  ((mib < most_archive_mib)) || fail "$archive takes $mib MiB, and must stay under $most_archive_mib."
  try_archive "$archive"
  echo "$archive"
}
