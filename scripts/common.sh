# shellcheck shell=bash
# Set-up shared by the scripts. Source it from the repository's root.
#   YOKE_BUILD_ROOT   where builds go (default: build)
#   YOKE_CMAKE_ARGS   more options for CMake, with blanks between them
#   YOKE_JOBS         how many compilers or checks run at once (default: one for each core)
#   YOKE_INSTALL_PACKAGES   OFF leaves missing Debian packages missing

# shellcheck disable=SC2034  # The scripts use it.
build_root=${YOKE_BUILD_ROOT:-build}
jobs=${YOKE_JOBS:-$(nproc)}

# Huge pages for the heaps of compilers and linters save about a tenth of their time.
on_huge_pages=(env GLIBC_TUNABLES=glibc.malloc.hugetlb=1)

# The tests choose their own devices, and some check what a run without a trace does.
clear_run_settings() { unset YOKE_DEVICES YOKE_TRACE; }

say() { printf '== %s\n' "$*" >&2; }

# Installs those of the Debian packages that are missing. PACKAGE:COMMAND is skipped when the command is on PATH.
# Where it cannot install, it goes on: CMake fetches the libraries, and a missing tool names itself.
install_packages() {
  [[ ${YOKE_INSTALL_PACKAGES:-ON} == ON ]] && command -v apt-get >/dev/null || return 0
  local wanted package missing=() as_root=()
  for wanted in "$@"; do
    package=${wanted%%:*}
    if [[ $wanted == *:* ]] && command -v "${wanted#*:}" >/dev/null; then continue; fi
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null || ! sudo -v; then
      say "Going on without these Debian packages, which only root can install: ${missing[*]}"
      return 0
    fi
    as_root=(sudo)
  fi
  say "Installing missing Debian packages: ${missing[*]}"
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
  "${apt[@]}" update || say "Could not refresh the package lists"
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null && return 0
  # One package that this release lacks must not keep the others out.
  for package in "${missing[@]}"; do
    "${apt[@]}" install -y --no-install-recommends "$package" >/dev/null || say "Going on without $package"
  done
}

install_build_packages() {
  install_packages "g++:${CXX:-c++}" cmake:cmake ninja-build:ninja git:git ccache:ccache pkgconf:pkg-config \
    libtbb-dev doctest-dev libcli11-dev nlohmann-json3-dev libbenchmark-dev zlib1g-dev libeigen3-dev "$@"
}

install_lint_packages() {
  install_build_packages clang-19 clang-format-19 clang-tidy-19 libclang-19-dev llvm-19-dev libomp-19-dev \
    libopenmpi-dev:mpicxx openmpi-bin:mpirun jq:jq shellcheck:shellcheck python3-venv python3-dev
}

has_gpu() { [[ $(nvidia-smi -L 2>/dev/null) == GPU* ]]; }

# Only this host's GPUs, or the quickest choice when it has none: a full spread takes several times as long to build.
host_architectures() {
  if [[ -n ${CUDAARCHS:-} ]]; then
    echo "$CUDAARCHS"
  elif has_gpu; then
    echo native
  else
    echo 75-virtual
  fi
}

# configure FOLDER [CMAKE OPTION...]
configure() {
  local folder=$1 options=()
  shift
  read -ra options <<<"${YOKE_CMAKE_ARGS:-}"
  if [[ ! -e $folder/CMakeCache.txt ]] && command -v ninja >/dev/null; then options+=(-G Ninja); fi
  cmake -S . -B "$folder" --no-warn-unused-cli "$@" "${options[@]}"
}

# build FOLDER [TARGET...]
build() {
  local folder=$1
  shift
  "${on_huge_pages[@]}" cmake --build "$folder" --parallel "$jobs" --target "${@:-all}"
}
