#!/usr/bin/env bash
# Installs glibc, libgcc and libstdc++ for aarch64 on first use, and prints the values of Clang's
# --sysroot and --gcc-install-dir, one a line. They are outside Bazel's output base, so that all
# checkouts have the same compiler flags and share their compiled objects.
set -euo pipefail

prefix=$("$(dirname "${BASH_SOURCE[0]}")/../install_conda_packages.sh" aarch64 \
  sysroot_linux-aarch64=2.39 lib{gcc,stdcxx}-devel_linux-aarch64=16)
printf '%s\n' "$prefix"/aarch64-*/sysroot "$prefix"/lib/gcc/aarch64-*/*
