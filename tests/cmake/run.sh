#!/usr/bin/env bash
# Builds and runs programs outside the checkout with FetchContent, find_package and pkg-config.
# weft is compiled once: the FetchContent build is the one that is installed.
set -euo pipefail

root=$(realpath "$(dirname "$0")/../..")
cd "$root"

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

tools/generate_cmake --check

packages=$(bazel/install_conda_packages.sh cmake libabseil=20260526 gflags gtest=1.18 liburing)

# The path is constant, because the unity sources contain it and ccache hashes them.
scratch=${packages%/*}/cmake_test
exec 9>"$scratch.lock"
flock 9
rm -rf "$scratch"
mkdir "$scratch"
trap 'rm -rf "$scratch"' EXIT

export CMAKE_GENERATOR=Ninja CMAKE_PREFIX_PATH=$packages:$scratch/prefix
export CMAKE_CXX_COMPILER_LAUNCHER=ccache CMAKE_EXPORT_COMPILE_COMMANDS=ON
export CCACHE_DIR=${packages%/*}/ccache CCACHE_BASEDIR=$scratch CCACHE_MAXSIZE=500M
export CCACHE_COMPILERCHECK='%compiler% --version' CCACHE_DEPEND=1 CCACHE_INODECACHE=1
export CCACHE_SLOPPINESS=pch_defines,time_macros

# A private index makes a git tree of the working tree, uncommitted changes included.
tree=$(export GIT_INDEX_FILE=$scratch/index && git add --all && git write-tree)
git init --quiet --initial-branch=main "$scratch/weft"
git archive "$tree" | tar x -C "$scratch/weft"
git -C "$scratch/weft" add --all
git -C "$scratch/weft" -c user.name=test -c user.email=test@example.invalid \
  commit --quiet --no-gpg-sign --message=snapshot

cp -r tests/cmake "$scratch/project"
cp tests/consumer/runtime.cc tests/linking/checks{,_main}.cc netpoll/example/event_loop.cc \
  "$scratch/project"
install -D tests/linking/checks.h "$scratch/project/include/weft/tests/linking/checks.h"
cd "$scratch"

# Precompiles the external headers that most of weft's sources include, and prints the path.
# It is kept with the packages, because ccache hashes it and GCC's output differs each time.
precompile_header() {
  local source header
  source=$(printf '#include <%s>\n' algorithm atomic chrono functional memory mutex string vector \
    absl/{functional/function_ref,status/statusor,strings/str_cat,time/time}.h)
  header=$packages/precompiled-$({ echo "$source" && g++ --version; } | cksum | cut -d' ' -f1).h
  if [[ ! -e $header.gch ]]; then
    echo "$source" >"$header"
    g++ -std=gnu++23 -fPIC -isystem "$packages/include" -x c++-header "$header" -o "$header.$$"
    mv "$header.$$" "$header.gch"
  fi
  echo "$header"
}

# test_project SOURCE_DIRECTORY BUILD_DIRECTORY CMAKE_ARG...
test_project() {
  cmake -S "$1" -B "$2" --log-level=WARNING "${@:3}"
  cmake --build "$2" --parallel "$(nproc)" -- --quiet
  ctest --test-dir "$2" --output-on-failure --no-tests=error --timeout 60
}

# check_flags BUILD_DIRECTORY: the project's own sources are compiled with the required flags.
check_flags() {
  grep '"command".*project/runtime\.cc' "$1/compile_commands.json" |
    grep -q -- '++23 .*-fstack-clash-protection -fno-omit-frame-pointer' ||
    fail "weft::runtime does not give its users the required compiler flags"
}

# check_configure_error MESSAGE CMAKE_ARG...
check_configure_error() {
  local output
  ! output=$(cmake -B "$(mktemp -dp .)" "${@:2}" 2>&1) || fail "cmake ${*:2} succeeded"
  [[ $output == *"$1"* ]] || fail "cmake ${*:2} did not print '$1': $output"
}

echo "--- weft as the top-level project"
cmake -S weft -B top_level --log-level=WARNING -DCMAKE_DISABLE_FIND_PACKAGE_gflags=ON
[[ -e top_level/weft.pc ]] || fail "a missing optional package left out the runtime"
check_configure_error "weft::debug_flags needs gflags" -S weft -DWEFT_LIBRARIES=debug_flags \
  -DCMAKE_DISABLE_FIND_PACKAGE_gflags=ON

echo "--- FetchContent"
header=$(precompile_header)
test_project project fetched -DWEFT_GIT_URL="file://$scratch/weft" -DWEFT_INSTALL=ON \
  -DPRECOMPILED_HEADER_FLAGS="-isystem '$packages/include' -include '$header'"
check_flags fetched
# Nothing that is installed may refer to the sources, the build or the original prefix.
cmake --install fetched --prefix "$scratch/original_prefix" >/dev/null
mv original_prefix prefix
rm -rf fetched top_level weft

echo "--- find_package"
test_project project found
check_flags found
test_project project/static found_static
check_configure_error "needs absl" -S project -DCMAKE_DISABLE_FIND_PACKAGE_absl=ON

echo "--- pkg-config"
# pkgconf 1.8 takes seconds for each of Abseil's modules.
pkg_config=$("$root/bazel/install_conda_packages.sh" pkgconf pkgconf=2)/bin/pkgconf
export PKG_CONFIG_PATH=$scratch/prefix/lib/pkgconfig:$packages/lib/pkgconfig
read -ra flags < <("$pkg_config" --cflags weft)
for source in checks checks_main; do
  ccache g++ "${flags[@]}" -Iproject/include -c "project/$source.cc"
done
for module in weft weft-shared weft-static; do
  read -ra flags < <("$pkg_config" --libs "$module")
  g++ checks.o checks_main.o "${flags[@]}" -Wl,-rpath,"$scratch/prefix/lib:$packages/lib" -o program
  timeout 60 ./program || fail "the program linked with $module failed"
done
echo "--- passed"
