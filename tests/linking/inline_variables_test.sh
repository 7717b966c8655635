#!/usr/bin/env bash
# Fails if libweft.so has a mutable inline variable, or a mutable static in an inline function.
#
# Each object that uses such a variable defines it. A plugin with hidden visibility would not share
# it with libweft.so, and GCC makes separate copies of weft share it.
#
# It also fails if an initial-exec thread-local variable has internal linkage. In a shared library,
# gold 1.16 binds such a variable to another one's address.
set -euo pipefail

symbols=$(objdump --dynamic-syms --demangle libweft.so)
[[ $symbols == *weft::EnsureRuntime* ]]
if grep -E '^\S+ (u|.w).* \.t?(bss|data)\s.*weft::' <<<"$symbols"; then
  echo "declare these variables extern, and define each in a .cc file" >&2
  exit 1
fi

if readelf --relocs --wide libweft.so | grep -E '_(TPOFF|TPREL)64 ' |
  grep -E '_GLOBAL__N_|<null>|64 +[0-9a-f]+$'; then
  echo "give each initial-exec thread-local variable external linkage" >&2
  exit 1
fi
