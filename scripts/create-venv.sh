#!/bin/sh
# Create a virtual environment with one Python version, whichever version `python3` is.
#
#     sh scripts/create-venv.sh .venv 3.14
#
# $PYTHON is tried first. If no interpreter has the version, uv or a conda client installs one.
set -eu
venv=$1
version=$2
conda_prefix=$PWD/.python

# Debian packages ensurepip separately, and `venv` fails without it.
is_usable() {
    [ "$("$1" -c 'import ensurepip, sys; print(*sys.version_info[:2], sep=".")' 2>/dev/null)" = "$version" ]
}

find_python() {
    for candidate in "${PYTHON:-}" "python$version" python3 python "$conda_prefix/bin/python" \
        "$(uv python find --no-project --system "$version" 2>/dev/null)"; do
        if is_usable "$candidate"; then
            echo "$candidate"
            return 0
        fi
    done
    return 1
}

install_python() {
    if command -v uv >/dev/null; then
        echo "Installing Python $version with uv."
        uv python install --no-bin "$version" && return 0
    fi
    for client in micromamba mamba conda; do
        if command -v $client >/dev/null; then
            echo "Installing Python $version into $conda_prefix with $client."
            $client create --yes --quiet --prefix "$conda_prefix" --override-channels --channel conda-forge \
                "python=$version" >/dev/null && return 0
        fi
    done
    return 1
}

if is_usable "$venv/bin/python" && [ -x "$venv/bin/pip" ]; then
    exit 0
fi
if ! python=$(find_python) && ! { install_python && python=$(find_python); }; then
    echo "mwcam needs Python $version, which is not installed. Run this, then try again in a new terminal:" >&2
    echo "    curl -LsSf https://astral.sh/uv/install.sh | sh && ~/.local/bin/uv python install $version" >&2
    exit 1
fi
if [ -f "$venv/pyvenv.cfg" ]; then
    echo "Replacing $venv, which does not have Python $version and pip."
    "$python" -m venv --clear "$venv"
else
    "$python" -m venv "$venv"
fi
