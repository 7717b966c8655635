#!/usr/bin/env bash
# Usage: setup.sh PREFIX DEPS. Called by bazelw; needs no root.
#
# Installs Bazel from conda-forge in PREFIX, unpacks the dependencies' upstream sources from
# Debian's source packages in DEPS, and writes DEPS/bazelrc, which points Bazel at them. Each
# directory's marker (PREFIX/installed, DEPS/bazelrc) is written last, so the next run repeats an
# interrupted one.
set -euo pipefail

readonly prefix=$1 deps=$2
readonly cache=${deps%/*} modules=$deps/modules downloads=$deps/downloads
readonly third_party=${BASH_SOURCE[0]%/*}/third_party toolchain=${BASH_SOURCE[0]%/*}/toolchain
readonly keyring=/usr/share/keyrings/debian-archive-keyring.gpg
readonly debian_suites=(trixie forky sid experimental)

die() {
  printf 'bazelw: %s\n' "$@" >&2
  exit 1
}

check_prerequisites() {
  local missing=() entry
  for entry in micromamba:"see mamba.readthedocs.io" apt-get:"needs Debian" \
    g++:"install GCC 16" make:"apt-get install make" python3:"apt-get install python3" \
    tar:"apt-get install tar" xz:"apt-get install xz-utils" flock:"apt-get install util-linux"; do
    type -P "${entry%%:*}" >/dev/null || missing+=("${entry%%:*} is missing (${entry#*:})")
  done
  [[ -e $keyring ]] || missing+=("$keyring is missing (apt-get install debian-archive-keyring)")
  ((${#missing[@]} == 0)) ||
    die "${missing[@]}" "with the internet, installing Bazelisk and a C++ compiler is enough"
}

# Prints the URL of the newest build of conda-forge's Bazel package, then its dependencies, one a
# line. It omits ijar and singlejar, which only the Java rules use and not every mirror has.
describe_bazel_package() {
  micromamba search -c conda-forge --json "bazel==${prefix##*-}" | python3 -c '
import json, sys
package = max(json.load(sys.stdin)["result"]["pkgs"], key=lambda each: each["build_number"])
print(package["url"] + "#" + package["md5"])
print(*(d for d in package["depends"] if not d.startswith(("__", "ijar", "singlejar"))), sep="\n")
' 2>/dev/null
}

install_bazel() {
  local description specs
  rm -rf "$prefix"
  {
    description=$(describe_bazel_package) && mapfile -t specs <<<"$description" &&
      micromamba create -qy -p "$prefix" -c conda-forge "${specs[@]:1}" &&
      printf '@EXPLICIT\n%s\n' "${specs[0]}" >"$prefix/bazel.txt" &&
      micromamba install -qy -p "$prefix" -f "$prefix/bazel.txt"
  } || die "could not install Bazel ${prefix##*-} from conda-forge"
  touch "$prefix/installed"
}

# run_apt PROGRAM ARG...: runs apt-get or apt-cache on a private state in the downloads directory.
run_apt() {
  "$1" -o Dir::Etc::SourceList="$downloads/sources.list" \
    -o Dir::Etc::SourceParts="$downloads/parts" -o Dir::State::Lists="$downloads/lists" \
    -o Dir::Cache="$downloads/cache" -o APT::Sandbox::User="$(id -un)" "${@:2}"
}

# Downloads the source package indexes from the machine's own Debian mirror.
download_indexes() {
  local mirror suite
  # shellcheck disable=SC2016  # apt expands $(REPO_URI).
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Identifier: Packages' |
    grep '/debian/$' | sed -n 1p) || die "apt's sources name no Debian mirror"
  mkdir -p lists/partial cache parts
  for suite in "${debian_suites[@]}"; do
    echo "deb-src [signed-by=$keyring] $mirror $suite main"
  done >sources.list
  # A suite may be missing without harm; download_source reports a package that none of them has.
  run_apt apt-get -qq update || true
}

# download_source PACKAGE TESTED_VERSION: downloads PACKAGE's upstream archive as PACKAGE.tar.
# Debian removes a version from its development suites when it adds the next one, so this takes the
# oldest version that is not older than TESTED_VERSION and that the mirror can deliver.
download_source() {
  local package=$1 tested_version=$2 version upstream_version versions
  versions=$(run_apt apt-cache madison "$package" | awk '/Sources$/ {print $3}' | sort -uV) || true
  for version in $versions; do
    upstream_version=${version#*:} upstream_version=${upstream_version%-*}
    dpkg --compare-versions "$upstream_version" ge "$tested_version" || continue
    run_apt apt-get -qq source --download-only --tar-only --only-source "$package=$version" \
      >/dev/null 2>>"$package.log" || continue
    [[ $upstream_version == "$tested_version" ]] ||
      echo "bazelw: warning: the mirror no longer has $package $tested_version, which weft is" \
        "tested with; using $upstream_version" >&2
    mv "${package}_$upstream_version".orig.tar.?z "$package.tar"
    return
  done
  [[ ! -s $package.log ]] || cat "$package.log" >&2
  die "could not download the source package $package, version $tested_version or later" \
    "check that your Debian mirror has the suites ${debian_suites[*]}," \
    "and that debian-archive-keyring is up to date"
}

# append_file MODULE/PATH: appends standard input to that file.
append_file() {
  mkdir -p "$(dirname "$modules/$1")"
  cat >>"$modules/$1"
}

# declare_module NAME [DEP[=REPO_NAME]...]: gives NAME a MODULE.bazel that needs no registry.
declare_module() {
  local name=$1 dep
  shift
  rm -f "$modules/$name"/{WORKSPACE*,MODULE.bazel}
  append_file "$name/WORKSPACE" </dev/null
  append_file "$name/MODULE.bazel" <<<"module(name = '$name')"
  for dep; do
    append_file "$name/MODULE.bazel" <<<"bazel_dep(name = '${dep%=*}', repo_name = '${dep#*=}')"
  done
}

# add_source_module PACKAGE TESTED_VERSION NAME [DEP...]: makes a module of a source package.
add_source_module() {
  download_source "$1" "$2"
  mkdir "$modules/$3"
  tar xf "$1.tar" -C "$modules/$3" --strip-components=1 --no-same-owner
  declare_module "${@:3}"
  # Its headers are system headers in every project, so projects can share its compiled objects.
  echo 'repo(features = ["external_include_paths"])' >"$modules/$3/REPO.bazel"
}

# add_stub_bzl MODULE/PATH FUNCTION...: writes a .bzl file whose functions do nothing.
add_stub_bzl() {
  append_file "${1%/*}/BUILD" </dev/null
  printf 'def %s(**kwargs): pass\n' "${@:2}" | append_file "$1"
}

add_libraries() {
  add_source_module abseil 20260526.0 abseil-cpp bazel_skylib google_benchmark googletest \
    platforms rules_cc gloop=do_not_use_for_gloop_visibility_only
  # The next release, 20260817.0, names gloop in visibility lists and in one unused dependency.
  declare_module gloop
  sed -i '/gloop.base:fprint/d' "$modules/abseil-cpp/absl/strings/BUILD.bazel"
  add_source_module bazel-skylib 1.0.3 bazel_skylib
  add_source_module benchmark 1.9.5 google_benchmark bazel_skylib platforms rules_cc
  add_source_module gflags 2.2.2 gflags platforms rules_cc
  add_source_module google-glog 0.6.0 glog gflags=com_github_gflags_gflags platforms rules_cc
  add_source_module googletest 1.18.0 googletest abseil-cpp platforms rules_cc

  add_source_module liburing 2.15 liburing rules_cc
  # make cannot use the absolute path of liburing's directory if it contains a space.
  sed -i 's|include .root/Makefile.common|include Makefile.common|' "$modules/liburing/configure"
  sed -i 's/^TOP := .*/TOP := ./' "$modules/liburing/Makefile.common"
  (cd "$modules/liburing" && ./configure --use-libc) &>configure.log ||
    die "liburing's configure script failed:" "$(<configure.log)"
  append_file liburing/BUILD <"$third_party/liburing.BUILD"

  # nghttp2 contains llhttp's release, whose C is already generated. Debian's llhttp package has
  # only the TypeScript generator.
  download_source nghttp2 1.70.0
  tar xf nghttp2.tar -C "$deps" --strip-components=2 --no-same-owner \
    --wildcards '*/third-party/llhttp'
  cp "$third_party/llhttp.BUILD" "$deps/llhttp/BUILD"
  touch "$deps/llhttp/WORKSPACE"

  # Bazel's own environment cannot supply OpenSSL 4, because its gRPC requires OpenSSL 3.
  micromamba create -qy -p "$deps/openssl" -c conda-forge openssl=4 ||
    die "could not install OpenSSL 4 from conda-forge"
  declare_module openssl platforms rules_cc
  (cd "$deps/openssl" && cp -rL --parents include/openssl lib/lib{ssl,crypto}.so.4 \
    "$modules/openssl")
  sed "s/HOST_CPU/$(uname -m)/" "$third_party/openssl_prebuilt.BUILD" | append_file openssl/BUILD
}

# Bazel 8 has the C++ rules built in, so @rules_cc only forwards to them and supplies a toolchain.
# Bazel 9 needs the rules of rules_cc 0.2, which neither Debian nor conda-forge packages.
add_rules_cc() {
  declare_module rules_cc platforms
  local name
  for name in cc cc/common cc/toolchains cc/private/toolchain; do
    append_file "rules_cc/$name/BUILD" </dev/null
  done
  for name in cc_binary cc_import cc_library cc_test toolchains/cc_toolchain; do
    echo "def ${name#*/}(**kwargs): native.${name#*/}(**kwargs)" |
      tee -a "$modules/rules_cc/cc/defs.bzl" | append_file "rules_cc/cc/$name.bzl"
  done
  append_file rules_cc/cc/common/symbols.bzl \
    <<<'symbols = struct(cc_common = cc_common, CcInfo = CcInfo)'
  for name in cc_common:cc_common cc_info:CcInfo; do
    printf 'load(":symbols.bzl", "symbols")\n%s = symbols.%s\n' "${name#*:}" "${name#*:}" |
      append_file "rules_cc/cc/common/${name%:*}.bzl"
  done

  download_source bazel-rules-cc 0.0.4
  tar xOf bazel-rules-cc.tar --wildcards --no-wildcards-match-slash \
    '*/cc/cc_toolchain_config_lib.bzl' | append_file rules_cc/cc/cc_toolchain_config_lib.bzl
  cp "$toolchain"/{config,precompiled_header}.bzl "$modules/rules_cc/cc/private/toolchain"
  cp "$toolchain/host.bzl" "$modules/rules_cc/cc/private/toolchain/cc_configure.bzl"
  append_file rules_cc/cc/toolchains/toolchain_config_utils.bzl <<<'MSVC_ENVVARS = []'
  add_stub_bzl rules_cc/cc/extensions.bzl compatibility_proxy_repo
  append_file rules_cc/MODULE.bazel <<'EOF'
cc_configure = use_extension("//cc/private/toolchain:cc_configure.bzl", "cc_configure_extension")
use_repo(cc_configure, "local_config_cc")
register_toolchains("@local_config_cc//:toolchain")
EOF

  # Abseil selects on the compiler, and the built-in rules refer to the other targets.
  append_file rules_cc/cc/compiler/BUILD <<'EOF'
[
    config_setting(
        name = name,
        flag_values = {"//cc/private/toolchain:compiler": name},
        visibility = ["//visibility:public"],
    )
    for name in ["clang", "clang-cl", "emscripten", "gcc", "mingw-gcc", "msvc-cl"]
]
EOF
  append_file rules_cc/cc/private/toolchain/compiler_flag.bzl <<'EOF'
_TYPE = "@bazel_tools//tools/cpp:toolchain_type"
def _impl(ctx): return [config_common.FeatureFlagInfo(value = ctx.toolchains[_TYPE].cc.compiler)]
compiler_flag = rule(implementation = _impl, toolchains = [_TYPE])
EOF
  append_file rules_cc/cc/private/toolchain/BUILD <<'EOF'
load(":compiler_flag.bzl", "compiler_flag")
package(default_visibility = ["//visibility:public"])
compiler_flag(name = "compiler")
[
    alias(name = name, actual = "unused.sh")
    for name in ["grep-includes", "interface_library_builder", "link_dynamic_library"]
]
EOF
  append_file rules_cc/cc/private/toolchain/unused.sh <<<$'#!/bin/sh\nexit 1'
  chmod +x "$modules/rules_cc/cc/private/toolchain/unused.sh"
  append_file rules_cc/cc/BUILD <<'EOF'
package(default_visibility = ["//visibility:public"])
cc_toolchain_alias(name = "current_cc_toolchain")
cc_toolchain_alias(name = "optional_current_cc_toolchain", mandatory = False)
EOF
}

# Adds the modules that Bazel's own module and its default WORKSPACE suffix require.
add_builtin_modules() {
  cp -r "$prefix"/share/bazel/install/*/platforms "$modules"
  declare_module platforms
  append_file platforms/MODULE.bazel \
    <<<'use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")'

  # A C++ build uses none of these.
  local name
  for name in apple_support bazel_features protobuf rules_java rules_license rules_proto \
    rules_python rules_shell zlib; do
    declare_module "$name"
  done
  add_stub_bzl bazel_features/deps.bzl bazel_features_deps
  add_stub_bzl protobuf/protobuf_deps.bzl protobuf_deps
  add_stub_bzl rules_java/java/repositories.bzl rules_java_toolchains
  add_stub_bzl rules_java/java/rules_java_deps.bzl rules_java_dependencies
  add_stub_bzl rules_python/python/defs.bzl py_binary py_library py_test
  add_stub_bzl rules_python/python/repositories.bzl py_repositories
  append_file rules_python/python/BUILD <<'EOF'
package(default_visibility = ["//visibility:public"])
toolchain_type(name = "type")
toolchain(name = "autodetecting_toolchain", toolchain = ":BUILD", toolchain_type = ":type")
EOF
  append_file rules_shell/shell/BUILD </dev/null
  append_file rules_shell/shell/sh_binary.bzl \
    <<<'def sh_binary(name, srcs, **kwargs): native.alias(name = name, actual = srcs[0])'

  # Bazel rejects an override of a module that nothing needs. This one is in every project's graph,
  # so it depends on them all.
  local all_modules=("$modules"/*)
  declare_module buildozer "${all_modules[@]##*/}"
}

# Prints an option for every command, quoted for a bazelrc.
print_option() {
  local text=${1//\\/\\\\}
  echo "common \"${text//\"/\\\"}\""
}

print_bazelrc() {
  # The build graph is small: the C1 JIT and a small heap leave CPU and memory to the compiler.
  echo "startup --host_jvm_args=-Xmx1g --host_jvm_args=-XX:TieredStopAtLevel=1"
  echo "startup --host_jvm_args=-XX:+UseSerialGC"

  print_option "--disk_cache=$cache/objects"
  print_option --experimental_disk_cache_gc_max_size=20G
  print_option --guard_against_concurrent_changes

  mkdir "$deps/registry"
  local deps_uri
  deps_uri=$(python3 -c 'import pathlib; print(pathlib.Path.cwd().as_uri())')
  print_option "--registry=$deps_uri/registry"
  print_option --lockfile_mode=off
  # The stub modules have no rules for Bazel to load.
  print_option --incompatible_autoload_externally=
  local path
  for path in "$modules"/*; do print_option "--override_module=${path##*/}=$path"; done
  # llhttp is an http_archive of our MODULE.bazel, under these canonical names in weft's own build
  # and in a consumer's.
  print_option "--override_repository=+_repo_rules+llhttp=$deps/llhttp"
  print_option "--override_repository=weft++_repo_rules+llhttp=$deps/llhttp"

  # The same sources for a WORKSPACE build.
  for path in "$deps/llhttp" "$modules"/{abseil-cpp,bazel_features,bazel_skylib,gflags,glog} \
    "$modules"/{google_benchmark,googletest,liburing,openssl} \
    "$modules"/rules_{cc,java,python,shell}; do
    print_option "--override_repository=${path##*/}=$path"
  done
  print_option "--override_repository=com_google_protobuf=$modules/protobuf"
}

install_dependencies() {
  rm -rf "$deps"
  mkdir -p "$modules" "$downloads"
  cd "$downloads"
  download_indexes
  add_libraries
  add_rules_cc
  add_builtin_modules
  cd "$deps"
  rm -rf "$downloads"
  print_bazelrc >bazelrc.new
  mv bazelrc.new bazelrc
}

check_prerequisites
mkdir -p "$cache" ||
  die "cannot create $cache; set XDG_CACHE_HOME to a directory that you can write"
exec 9>"$cache/setup.lock"
flock 9
if [[ ! -e $prefix/installed ]]; then
  echo "bazelw: installing Bazel in $prefix"
  install_bazel
fi
if [[ ! -e $deps/bazelrc ]]; then
  echo "bazelw: unpacking the dependencies in $deps"
  install_dependencies
fi
