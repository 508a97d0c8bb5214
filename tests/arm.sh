#!/usr/bin/env bash
# Runs the kernels' tests on ARM under QEMU, from a folder that it fills the first time.
# Emulation shows that results are right, but neither speed nor weak memory order.
set -euo pipefail
root=$PWD
mkdir -p "$1"
folder=$(cd "$1" && pwd)

if [ ! -f "$folder/ready" ]; then
    micromamba create --yes --quiet --prefix "$folder/python" --channel conda-forge \
        --platform linux-aarch64 python=3.12
    "${PYTHON:-python3}" -m pip install --quiet --upgrade --target "$folder/site" \
        --only-binary :all: --python-version 3.12 --platform manylinux_2_28_aarch64 \
        --platform manylinux_2_27_aarch64 --platform manylinux2014_aarch64 \
        "$(python3 tests/numba_range.py newest)" ml_dtypes xxhash pytest
    (cd "$folder" && apt-get download qemu-user-static libc6-arm64-cross)
    for package in "$folder"/*.deb; do dpkg-deb --extract "$package" "$folder/debian"; done
    touch "$folder/ready"
fi

PYTHONPATH="$folder/site" NUMBA_CACHE_DIR="$folder/compiled" \
    "$folder/debian/usr/bin/qemu-aarch64-static" -cpu neoverse-n1 \
    -L "$folder/debian/usr/aarch64-linux-gnu" "$folder/python/bin/python3.12" \
    -m pytest "$root"/tests/test_kvsort/engine/test_{parts,strategies}.py \
    -k "test_parts or cut_overs or segments_of_every_kind"
