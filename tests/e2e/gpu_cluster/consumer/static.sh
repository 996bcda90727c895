#!/usr/bin/env bash
# Builds app.cu and library.cpp with nvcc and the static CUDA runtime, in the current folder, and runs the program.
set -euo pipefail
project=$(dirname "${BASH_SOURCE[0]}")
: "${cmake:?}" "${build:?}" "${fakes:?}"
read -ra compiler <<<"${nvcc:?}"

"$cmake" --install "$build" --prefix prefix >/dev/null
PKG_CONFIG_PATH=$(dirname "$(find "$PWD/prefix" -name weft-nvcc.pc)")
export PKG_CONFIG_PATH
read -ra cflags < <(pkg-config --cflags weft-nvcc)
read -ra libs < <(pkg-config --libs weft-nvcc)
"${compiler[@]}" -std=c++20 -c "${cflags[@]}" -Xcompiler -fPIC "$project/app.cu" "$project/library.cpp"

# NVIDIA's own static runtime links, but only the stand-in for it can run here.
"${compiler[@]}" app.o "${libs[@]}" -o real
if readelf -d real "$build/bin/arc_sum_static" | grep libcudart; then exit 1; fi

libs+=(-cudart none "$fakes/static/libcudart_static.a" -L"$fakes" -lfake_gpus_core -lcuda '-Xlinker=--exclude-libs,ALL')
"${compiler[@]}" -shared library.o "${libs[@]}" -o libcareless.so
"${compiler[@]}" app.o "${libs[@]}" '-Xlinker=--no-as-needed,./libcareless.so' -o app
LD_PRELOAD='' ./app
