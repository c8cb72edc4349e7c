# shellcheck shell=bash
# What the scripts share: installing the programs that Tidings is tested against, and timing.
# Sourced from the project's root.

peers=$PWD/target/peers

# Takes a name and a command. Runs that, and says how long it took.
phase() {
  local name=$1 began=$SECONDS
  shift
  "$@"
  echo "== $name: $((SECONDS - began)) s"
}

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
  PATH=$PATH:/usr/sbin command -v pgbouncer >/dev/null || missing+=(pgbouncer)
  PATH=$PATH:/usr/sbin command -v nginx >/dev/null || missing+=(nginx-light)
  PATH=$PATH:/usr/sbin command -v exim4 >/dev/null || missing+=(exim4-daemon-light)
  command -v chromedriver >/dev/null || missing+=(chromium chromium-driver)
  command -v faketime >/dev/null || missing+=(faketime)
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

# Takes the name of a folder in target/peers, and a conda-forge package to put there.
need_conda() {
  [[ -d $peers/$1/bin ]] && return
  command -v micromamba >/dev/null || { echo "Install micromamba, which fetches $2, then try again." >&2; exit 1; }
  micromamba create -q -y -p "$peers/$1" -c conda-forge "$2"
}

need_models() {
  need_conda llama 'llama.cpp=*=cpu*'
  [[ -f $peers/models/scan.png ]] && return
  need_python requirements-models.txt
  "$peers/python/bin/python" tests/peers/make_models.py "$peers/models"
}

need_node() {
  node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)' 2>/dev/null && return
  need_conda node nodejs=22
  PATH=$peers/node/bin:$PATH
}

# The linters of JavaScript, and Discord's client.
need_npm_packages() {
  need_node
  mkdir -p "$peers/npm"
  cp tests/peers/discord_client.js "$peers/npm"
  cmp -s tests/peers/package.json "$peers/npm/installed.json" && return
  cp tests/peers/package.json "$peers/npm"
  npm install --silent --prefix "$peers/npm"
  cp tests/peers/package.json "$peers/npm/installed.json"
}

need_conformance_suite() {
  need_node
  [[ -x $peers/conformance/node_modules/.bin/conformance ]] ||
    npm install --silent --prefix "$peers/conformance" @modelcontextprotocol/conformance@0.2.0-alpha.12
}

# The agents' clients, and `ip`, by which they get a loopback in their own network namespace.
need_agent_clients() {
  need_node
  PATH=$PATH:/usr/sbin command -v ip >/dev/null || apt_install iproute2
  cmp -s tests/peers/clients/package.json "$peers/clients/installed.json" && return
  mkdir -p "$peers/clients"
  cp tests/peers/clients/package.json "$peers/clients"
  npm install --silent --prefix "$peers/clients"
  cp tests/peers/clients/package.json "$peers/clients/installed.json"
}

# What the text of attachments is compared with.
need_other_readers() {
  command -v soffice >/dev/null && command -v pdftotext >/dev/null && return
  apt_install libreoffice-writer libreoffice-calc libreoffice-impress poppler-utils
}
