#!/usr/bin/env bash
# Runs tests on the Windows builds of Python, NumPy and Numba under Wine, from a folder that it
# fills the first time. Any arguments after the folder go to pytest.
set -euo pipefail
mkdir -p "$1"
folder=$(cd "$1" && pwd)
shift
command -v wine >/dev/null || { echo "needs Wine: apt-get install wine wine64" >&2; exit 1; }

if [ ! -f "$folder/ready" ]; then
    rm -rf "$folder/python"
    micromamba create --yes --quiet --prefix "$folder/python" --channel conda-forge \
        --platform win-64 python=3.12
    # pip judges markers by the platform that it runs on, so it would miss colorama and tzdata.
    "${PYTHON:-python3}" -m pip install --quiet --no-compile --only-binary :all: \
        --target "$folder/python/Lib/site-packages" --python-version 3.12 --platform win_amd64 \
        "$(python3 tests/numba_range.py newest)" ml_dtypes nanoarrow tqdm xxhash \
        colorama "dask[array]" hypothesis joblib pandas pip protobuf pyarrow pytest scipy \
        setuptools tzdata
    # The `platform` module cannot use Wine's WMI, and does without it if this is missing.
    rm -f "$folder/python/DLLs/_wmi.pyd"
    # Wine 8 lacks CopyFile2, which `shutil` likewise does without.
    echo "import _winapi; del _winapi.CopyFile2" >"$folder/python/Lib/site-packages/wine.pth"
    touch "$folder/ready"
fi

# joblib's workers hang under Wine, with or without kvsort.
options=(-p tests.under_wine -p no:cacheprovider -k "not joblib" -m "not slow")
# These need git or mypy, run Polars in their examples, or compile everything again.
for file in tests/test_docs.py tests/test_kvsort/test_structure.py \
    tests/test_kvsort/install/test_{other_builds,upgrades}.py; do
    options+=(--ignore "$file")
done

export WINEPREFIX="$folder/wine" WINEDEBUG=-all WINEPATH="Z:$folder/python/Library/bin"
# Python's own C runtime, since Wine's lacks functions that NumPy calls. No Mono, and no Gecko.
export WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml="
export NUMBA_CACHE_DIR="Z:$folder/compiled"
unset PYTHONPATH
# Python cannot start on the terminal's handles under Wine, so it gets pipes.
: | wine "$folder/python/python.exe" -m pytest "${options[@]}" "$@" 2>&1 | cat
