# shellcheck shell=bash
# The CUDA toolkit, and the bundle of programs to copy to a machine with a GPU.

# need_nvcc: finds a toolkit, or installs one, or says how to get one and fails.
# Debian 12's toolkit is older than CUDA 12, so this installs conda-forge's.
need_nvcc() {
  local nvcc folder specs=(cuda-nvcc-impl cuda-cudart-dev cuda-cudart-static cuda-nvrtc-dev cuda-cccl cuda-version=12)
  for nvcc in nvcc "${CUDAToolkit_ROOT:-/usr/local/cuda}/bin/nvcc"; do
    if [[ $("$nvcc" --version 2>/dev/null) =~ release\ ([0-9]+) ]] && ((BASH_REMATCH[1] >= 12)); then return; fi
  done
  folder=$(environment_folder cuda "${specs[@]}")
  if ! need_environment "$folder" "${specs[@]}"; then
    echo "dev: this needs nvcc 12 or later. Put it in PATH, or set CUDAToolkit_ROOT." >&2
    return 1
  fi
  export CUDAToolkit_ROOT=$folder
}

# gpu_bundle FOLDER: copies the programs that need a GPU into FOLDER, with the libraries that they load. The other
# machine supplies the C library, the driver and NVRTC, which is too large to bundle.
gpu_bundle() {
  local bundle=$1 program name path
  local programs=(weft gpu_cluster_tests array_tests arc_sum_static array_job weft_gpu_bench weft_gpu_arrays)
  rm -rf "$bundle"
  mkdir -p "$bundle/bin" "$bundle/lib"
  for program in "${programs[@]}"; do
    strip -o "$bundle/bin/$program" "build/bin/$program"
    while read -r name _ path _; do
      [[ $name =~ ^lib(c|m|dl|rt|pthread|cuda)\.so || -e $bundle/lib/$name ]] || cp -L "$path" "$bundle/lib/$name"
    done < <(ldd "build/bin/$program" | grep ' => /')
  done
  strip "$bundle"/lib/libweft.so*
  install -m 755 bench/gpu/run.py "$bundle/run"
  cp bench/gpu/{peers.py,arcs_by_hand.cu} "$bundle"

  local mebibytes
  mebibytes=$(du -sm "$bundle" | cut -f1)
  if ((mebibytes >= 50)); then
    echo "dev: $bundle takes $mebibytes MiB, and should stay under 50. See what has grown in it." >&2
    return 1
  fi
  echo "dev: $bundle takes $mebibytes MiB. Copy it to a machine with an NVIDIA driver, and start its ./run there."
}
