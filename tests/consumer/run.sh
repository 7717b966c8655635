#!/usr/bin/env bash
# Usage: tests/consumer/run.sh [archive|git|workspace]...
# Copies this project out of the checkout and tests it against the working tree, fetched by each of
# the methods that docs/building.md describes.
set -euo pipefail

(($#)) || set -- archive git workspace
for method; do
  [[ $method =~ ^(archive|git|workspace)$ ]] ||
    { echo "unknown method '$method'; use archive, git or workspace" >&2 && exit 2; }
done

source_directory=$(dirname "$(realpath "$0")")
root=${source_directory%/tests/consumer}
scratch=$(mktemp -d)
project="$scratch/outside project"
mode_flags=() compiler_flags=()
export WEFT_OFFLINE=1 # Bazel 9 does not read WORKSPACE.

# With these flags the dependencies have the same compile commands as in weft's own build, so their
# objects come from the disk cache.
readonly shared_flags=(--features=precompiled_header --incompatible_strict_action_env
  '--per_file_copt=^external/,-^external/weft@-w')

# run_bazel COMMAND ARG...: runs in the project. Only --distdir can supply an archive.
run_bazel() {
  local flags=("${mode_flags[@]}")
  [[ $1 == query ]] || flags+=("${shared_flags[@]}" "${compiler_flags[@]}")
  (cd "$project" && "$root/bazelw" "$1" "${flags[@]}" --distdir="$scratch" --noshow_progress \
    --ui_event_filters=-info --repository_disable_download "${@:2}")
}

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

cp -r "$source_directory" "$project"
trap 'run_bazel clean --expunge; rm -rf "$scratch"' EXIT

# A private index makes a git tree of the working tree, uncommitted changes included.
cd "$root"
tree=$(export GIT_INDEX_FILE=$scratch/index && git add --all && git write-tree)
release=$(./bazelw run --noshow_progress //tools:release -- "$scratch" "$tree")
read -r sha256 archive <<<"$release"
prefix=$(basename "$archive" .tar.gz)
integrity=$(python3 -c "import base64; print(base64.b64encode(bytes.fromhex('$sha256')).decode())")

use_archive() {
  cat "$source_directory/MODULE.bazel" - >"$project/MODULE.bazel" <<EOF
archive_override(
    module_name = "weft",
    integrity = "sha256-$integrity",
    strip_prefix = "$prefix",
    urls = ["file://$archive"],
)
EOF
}

use_git() {
  tar xf "$archive" -C "$scratch"
  local git=(git -C "$scratch/$prefix" -c user.name=test -c user.email=test@example.invalid)
  "${git[@]}" init --quiet
  "${git[@]}" add --all
  "${git[@]}" commit --quiet --no-gpg-sign --message=snapshot
  cat "$source_directory/MODULE.bazel" - >"$project/MODULE.bazel" <<EOF
git_override(
    module_name = "weft",
    commit = "$("${git[@]}" rev-parse HEAD)",
    remote = "file://$scratch/$prefix",
)
EOF
}

use_workspace() {
  mode_flags=(--noenable_bzlmod --enable_workspace)
  # A WORKSPACE build shares no objects with the other methods, so it compiles only one program.
  test_targets=(//:stack_alone)
  rm "$project/MODULE.bazel"
  sed "s|ARCHIVE_SHA256|$sha256|; s|ARCHIVE_PREFIX|$prefix|; s|ARCHIVE_URL|file://$archive|" \
    "$source_directory/WORKSPACE" >"$project/WORKSPACE"
}

# Analysis fails if a public target needs one of weft's dev dependencies.
check_public_targets() {
  run_bazel query 'attr(visibility, "//visibility:public", @weft//...)' >"$scratch/public"
  run_bazel build --nobuild --target_pattern_file="$scratch/public"
}

check_no_warning_flags_leak() {
  local commands
  commands=$(run_bazel aquery 'outputs(".*/external/weft.*", mnemonic(CppCompile, deps(//...)))')
  [[ $commands == *-std=c++23* ]] || fail "found no command that compiles weft"
  [[ ! $commands =~ -Werror|-Wextra ]] || fail "weft's warning flags reach a consumer"
}

# bazelw supplies its repositories even to a WORKSPACE that never declared them.
check_weft_deps_is_complete() {
  local used name
  used=$(run_bazel cquery "deps(set($(<"$scratch/public")))" | grep -oP '^@+\K[^/]+' | sort -u)
  for name in $used; do
    [[ $name =~ ^(bazel_tools|.*platform.*|local_config_.*|weft)$ ]] ||
      grep -q "name = \"$name\"" "$root/bazel/deps.bzl" || fail "weft_deps() lacks @$name"
  done
}

check_own_components() {
  run_bazel test --config=own --test_output=errors //:conformance //:policy_hooks_test
  [[ $(run_bazel run --config=own //:runtime) == *stack_allocator=wiping*queue_policy=short_rings* ]] ||
    fail "the runtime does not have the project's own components"
}

# check_build_error MESSAGE ARG...: a build with these arguments fails and prints MESSAGE.
check_build_error() {
  local output
  ! output=$(run_bazel build "${@:2}" 2>&1) || fail "building ${*:2} succeeded"
  [[ $output == *"$1"* ]] || fail "building ${*:2} did not print '$1': $output"
}

# check_platform_error MESSAGE FLAG[,FLAG...]: compiling weft with these flags prints MESSAGE.
check_platform_error() {
  check_build_error "$1" "--per_file_copt=^external/weft@$2" @weft//base
}

# bazelw's toolchain must not count the project's headers among the untracked system headers.
check_header_change_is_compiled() {
  local package=$project/incremental
  mkdir "$package"
  cat >"$package/BUILD" <<'EOF'
load("@rules_cc//cc:cc_library.bzl", "cc_library")
cc_library(name = "incremental", srcs = ["source.cc", "header.h"])
EOF
  echo '#include "incremental/header.h"' >"$package/source.cc"
  touch "$package/header.h"
  run_bazel build //incremental
  echo '#error "the header has changed"' >"$package/header.h"
  check_build_error "the header has changed" //incremental
  rm -r "$package"
}

for method; do
  echo "--- outside project: $method"
  mode_flags=() test_targets=(//...)
  # GCC compiles weft and the project without the precompiled header, to find a missing #include.
  compiler_flags=('--per_file_copt=^external/weft,^//@-DWEFT_NO_PRECOMPILED_HEADER')
  : >"$project/WORKSPACE"
  "use_$method"
  run_bazel build --nobuild //...
  run_bazel test --test_output=errors "${test_targets[@]}"
  check_public_targets
  check_no_warning_flags_leak
  check_header_change_is_compiled
  if [[ $method == workspace ]]; then
    check_weft_deps_is_complete
  elif [[ $method == archive ]]; then
    check_build_error "::InvalidPolicy is not a queue policy" \
      --@weft//:queue_policy=//:use_invalid_policy @weft//scheduler/policy:conformance
    check_platform_error "weft needs C++23" -std=c++20
    check_platform_error "weft needs GCC 16 or Clang 22" -U__GNUC__,-D__GNUC__=15
    check_platform_error "weft needs GCC 16 or Clang 22" -D__clang__,-D__clang_major__=21
    check_platform_error "weft runs on Linux" -U__linux__
    compiler_flags=()
    check_own_components
  fi
done
