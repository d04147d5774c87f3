# shellcheck shell=bash
apt_install() {
    if ! command -v apt-get >/dev/null; then
        echo "please install: $*" >&2
        exit 2
    fi
    echo "installing $* with apt-get"
    local elevate=()
    [ "$(id -u)" = 0 ] || elevate=(sudo)
    "${elevate[@]}" apt-get update -qq
    "${elevate[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >/dev/null
}
