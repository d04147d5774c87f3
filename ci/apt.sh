# shellcheck shell=bash
as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

apt_install() {
    if ! command -v apt-get >/dev/null; then
        echo "please install: $*" >&2
        exit 2
    fi
    echo "apt-get install $*"
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >/dev/null
}

# From the mirror that this machine already uses for bookworm.
apt_install_backports() {
    as_root apt-get update -qq
    local mirror list=/etc/apt/sources.list.d/bookworm-backports.list
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' | head -n 1)
    if [ -z "$(apt-get indextargets 'Codename: bookworm-backports')" ]; then
        echo "adding bookworm-backports to $list"
        echo "deb $mirror bookworm-backports main" | as_root tee "$list" >/dev/null
    fi
    apt_install -t bookworm-backports "$@"
}
