# shellcheck shell=bash
# The relocatable archive. Sourced by ./dev, after setup.sh.

most_archive_mib=55

# The toolchain's libraries that these files load. The C library, the driver, cuDNN and NCCL are the host's.
toolchain_libraries() {
  ldd "$@" | sed -n "s|.* => \(${toolchain:?}/.*\) (0x.*|\1|p" | sed 's|/\(\./\)*|/|g' | sort -u
}

# Unpacked elsewhere and with an empty environment, it must train as two ranks, and load nothing of the toolchain's.
try_archive() (
  elsewhere=$(mktemp -d)
  trap 'rm -r "$elsewhere"' EXIT
  tar --extract --file "$1" --strip-components=1 --directory "$elsewhere"
  cd "$elsewhere" || exit
  env -i HOME="$elsewhere" bin/cnnbench launch -np 2 --device=cpu --model=lenet --num_batches=1 >/dev/null
  [[ $(env -i bin/cnnbench info --device=gpu) == *"CUDA"*"runtime"* || ! -f lib/libcnnbench_cuda.so ]] ||
    fail "the archive cannot load its GPU back end."
  [[ -z $(toolchain_libraries bin/* lib/*.so*) ]] || fail "the archive loads libraries from $toolchain."
)

# What 'launch' needs of Open MPI beside its libraries. The plug-ins of UCX are what reaches InfiniBand.
add_mpi() {
  local from=$toolchain/main
  cp -P "$from"/bin/{mpirun,prte,prted,prterun} "$1/bin"
  cp -r "$from"/share/{openmpi,prte,pmix} "$1/share"
  mkdir "$1"/{etc,lib/openmpi,lib/ucx}
  cp "$from"/etc/*-mca-params.conf "$1/etc"
  cp -r "$from/lib/pmix" "$1/lib"
  cp -L "$from"/lib/ucx/libuct_{cma,ib,ib_mlx5,rdmacm}.so.0 "$1/lib/ucx"
}

# The drivers of libibverbs, one for each kind of network card. Some are links to a library that UCX also loads, and
# they must stay links, or that library would be loaded twice.
add_rdma_drivers() {
  local driver library
  for driver in "$toolchain"/main/lib/libibverbs/*-rdmav*.so; do
    if [[ -L $driver ]]; then
      library=$(objdump -p "$driver" | awk '$1 == "SONAME" { print $2 }')
      cp -L "$driver" "$1/lib/$library"
      ln -s "$library" "$1/lib/${driver##*/}"
    else
      cp "$driver" "$1/lib"
    fi
  done
}

# Parquet's module needs the libraries of three clouds, so it is left out unless the argument is --parquet.
package() {
  [[ ${1---parquet} == --parquet ]] || fail "./dev package takes --parquet or nothing, not '$1'."
  ensure_built release cnnbench
  local tree=${root:?}/build/release name folder archive file
  name=$("$tree/cnnbench" --version | tr ' ' -)
  folder=$root/dist/$name
  archive=$folder.tar.xz
  rm -rf "$folder"
  cmake --install "$tree" --prefix "$folder" >/dev/null
  [[ -f $folder/lib/libcnnbench_cuda.so ]] ||
    echo "cnnbench: the build found no nvcc or no cuDNN, so this archive has no NVIDIA back end." >&2
  [[ $# -gt 0 ]] || rm "$folder/lib/libcnnbench_parquet.so"
  add_mpi "$folder"
  add_rdma_drivers "$folder"

  LD_LIBRARY_PATH=$toolchain/main/lib toolchain_libraries "$folder"/{bin/*,lib/*.so,lib/*/*.so*} |
    xargs -d '\n' cp -L -t "$folder/lib"
  for file in "$folder"/{bin,lib}/*cnnbench*; do
    [[ ! -f $file ]] || cmake -D "file=$file" -P "$root/cmake/relocate.cmake" >/dev/null
  done
  strip --strip-unneeded "$folder"/{bin/*,lib/*.so*,lib/*/*.so*}

  mkdir "$folder/bench"
  cp "$root"/bench/{qualify,logbook,runs,peer}.py "$folder/bench"
  ln -s bench/qualify.py "$folder/qualify"
  ln -s share/cnnbench/{README.md,CONTRIBUTING.md,LICENSE,docs,quickstart,deploy} "$folder"
  XZ_OPT=-T0 tar --create --xz --file "$archive" --owner=0 --group=0 --directory "$root/dist" "$name"
  rm -r "$folder"

  local mib=$(($(stat -c %s "$archive") / 1048576))
  (($# > 0 || mib < most_archive_mib)) || fail "$archive takes $mib MiB, and must stay under $most_archive_mib."
  try_archive "$archive"
  echo "$archive"
}
