# Shared by the scripts of the local cluster.

node=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
hack=$(dirname "$node")

die() {
  echo "$*" >&2
  exit 1
}

# need_root PURPOSE
need_root() {
  [[ $(uname -sm) == 'Linux x86_64' ]] || die "$1 needs Linux on x86-64, and this is $(uname -sm); see docs/local-cluster.md for other ways"
  ((EUID == 0)) || die "$1 needs root: run it with sudo --preserve-env=PATH, or see docs/local-cluster.md for other ways"
}

# need PROGRAM:DEBIAN_PACKAGE...
need() {
  local pair programs=() packages=()
  for pair in "$@"; do
    command -v "${pair%:*}" >/dev/null || programs+=("${pair%:*}") packages+=("${pair#*:}")
  done
  ((${#programs[@]})) || return 0
  command -v apt-get >/dev/null || die "missing from PATH: ${programs[*]} (Debian's packages are ${packages[*]})"
  echo "installing ${packages[*]}" >&2
  apt-get update -qq >&2
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
}
