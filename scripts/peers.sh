# shellcheck shell=bash
# Installs the programs that Tidings is tested against. Sourced from the project's root.

peers=$PWD/target/peers

apt_install() {
  if ! command -v apt-get >/dev/null; then
    echo "Install the equivalent of these Debian packages, then try again: $*" >&2
    exit 1
  fi
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  ${sudo[@]+"${sudo[@]}"} apt-get update -qq
  ${sudo[@]+"${sudo[@]}"} env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@"
}

need_servers() {
  local missing=()
  PATH=$PATH:/usr/sbin command -v dovecot >/dev/null || missing+=(dovecot-imapd)
  command -v initdb >/dev/null || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || missing+=(postgresql)
  command -v ps >/dev/null || missing+=(procps)
  ((${#missing[@]} == 0)) || apt_install "${missing[@]}"
}

# Takes the name of a requirements file in tests/peers.
need_python() {
  cmp -s "tests/peers/$1" "$peers/python/$1" && return
  python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
  python3 -m venv "$peers/python"
  "$peers/python/bin/pip" install -q --disable-pip-version-check -r "tests/peers/$1"
  cp "tests/peers/$1" "$peers/python/$1"
}

# The suite needs Node 22.
need_conformance_suite() {
  if ! node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)' 2>/dev/null; then
    if [[ ! -x $peers/node/bin/node ]]; then
      command -v micromamba >/dev/null || { echo "Install Node 22 or micromamba, then try again." >&2; exit 1; }
      micromamba create -q -y -p "$peers/node" -c conda-forge nodejs=22
    fi
    PATH=$peers/node/bin:$PATH
  fi
  [[ -x $peers/conformance/node_modules/.bin/conformance ]] ||
    npm install --silent --prefix "$peers/conformance" @modelcontextprotocol/conformance@0.2.0-alpha.12
}
