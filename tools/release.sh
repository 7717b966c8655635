#!/usr/bin/env bash
# Usage: bazel run //tools:release -- [DIRECTORY [COMMIT]]
# Writes weft-VERSION.tar.gz, made of COMMIT (default HEAD), and prints its SHA-256 and path.
set -euo pipefail

cd "${BUILD_WORKING_DIRECTORY:?run this with: bazel run //tools:release}"
mkdir -p "${1:-.}"
output_directory=$(realpath "${1:-.}")
commit=${2:-HEAD}

cd "$BUILD_WORKSPACE_DIRECTORY"
# The first version in the file is the module's own.
name=weft-$(git show "$commit:MODULE.bazel" | sed -n '0,/version = /s/.*version = "\(.*\)".*/\1/p')
git archive --prefix="$name/" --output="$output_directory/$name.tar.gz" "$commit"
sha256sum "$output_directory/$name.tar.gz"
