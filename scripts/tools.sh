# shellcheck shell=bash
# Where the scripts keep what they download, and how each thing gets there once.

tools=${XDG_CACHE_HOME:-$HOME/.cache}/hostsim-tests
mkdir -p "$tools"

# from_conda FOLDER PACKAGE...
from_conda() {
  once "$@" -- micromamba create -y -q -p "$tools/$1" -c conda-forge "${@:2}"
}

# from_pypi FOLDER PACKAGE...
from_pypi() {
  [ -x "$tools/$1/bin/pip" ] || python3 -m venv "$tools/$1"
  once "$@" -- "$tools/$1/bin/pip" install -q "${@:2}"
}

# from_npm FOLDER PACKAGE...
from_npm() {
  once "$@" -- npm install --silent --no-audit --no-fund --prefix "$tools/$1" "${@:2}"
}

# once WORD... -- COMMAND...: runs the command unless it has succeeded for these words before.
once() {
  local words=()
  while [ "$1" != -- ]; do
    words+=("$1")
    shift
  done
  local stamp
  stamp="$tools/${words[0]}/.installed-$(cksum <<<"${words[*]}" | cut -d' ' -f1)"
  [ -f "$stamp" ] || { "${@:2}" >&2 && touch "$stamp"; }
}
