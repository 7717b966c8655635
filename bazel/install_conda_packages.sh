#!/usr/bin/env bash
# Usage: install_conda_packages.sh NAME PACKAGE...
# Installs packages from conda-forge in weft's cache on first use, and prints their prefix.
set -euo pipefail

name=$1
shift
cache=$HOME/.cache/weft
[[ ${XDG_CACHE_HOME:-} != /* ]] || cache=$XDG_CACHE_HOME/weft
prefix=$cache/$name-$(cksum <<<"$*" | cut -d' ' -f1)

mkdir -p "$cache"
exec 9>"$cache/setup.lock"
flock 9
if [[ ! -e $prefix/installed ]]; then
  rm -rf "$prefix"
  micromamba create -qy -p "$prefix" -c conda-forge "$@" >&2
  touch "$prefix/installed"
fi
echo "$prefix"
