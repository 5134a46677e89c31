# shellcheck shell=bash
# What the other scripts share. They source this first.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build
export PYTHONDONTWRITEBYTECODE=1
# Long enough for a slow mirror. The Hub's client fails on a setting that stands for "forever".
export HF_HUB_ETAG_TIMEOUT=900

# build_in FOLDER TARGETS [CMAKE_OPTION...]; the build's output goes to standard error.
build_in() {
  local folder=$1 targets
  read -ra targets <<<"$2"
  shift 2
  cmake -S "$root" -B "$folder" "$@" >&2
  cmake --build "$folder" --parallel "$(nproc)" --target "${targets[@]}" >&2
}

# python_for NAME: makes an environment from scripts/requirements/NAME.txt and prints its folder.
python_for() {
  local folder=$build/python-$1 requirements=$root/scripts/requirements/$1.txt
  if ! cmp -s "$requirements" "$folder/installed.txt"; then
    "$root/scripts/setup" python || return
    python3 -m venv --clear "$folder" >&2 || return
    "$folder/bin/pip" install --quiet --requirement "$requirements" >&2 || return
    cp "$requirements" "$folder/installed.txt"
  fi
  echo "$folder"
}

# conda_create FOLDER PACKAGE...: makes an environment from conda-forge.
conda_create() {
  local conda
  conda=$(command -v micromamba || command -v mamba || command -v conda) ||
    fail "install micromamba, so that ${*:2} can be fetched"
  "$conda" create --yes --quiet --channel conda-forge --prefix "$@" >&2
}

# Installs conda-forge's llama.cpp, unless LLAMA_PREFIX names an installation, and prints its folder.
llama_prefix() {
  local folder=${LLAMA_PREFIX:-$build/llama}
  [[ -x $folder/bin/llama-quantize ]] || conda_create "$folder" 'llama.cpp=9222=cpu*' || return
  echo "$folder"
}

# Installs conda-forge's cross compiler for aarch64, since Debian's is too old, and prints its path.
arm_compiler() {
  local folder=$build/arm-gcc
  local compiler=$folder/bin/aarch64-conda-linux-gnu-g++
  [[ -x $compiler ]] || conda_create "$folder" 'gxx_impl_linux-aarch64>=15' 'sysroot_linux-aarch64>=2.36' || return
  echo "$compiler"
}

# Sets $scratch to a folder that is removed at exit.
make_scratch() {
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
}

fail() {
  echo "$(basename "$0"): $*" >&2
  exit 1
}
