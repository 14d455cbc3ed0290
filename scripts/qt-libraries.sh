#!/bin/sh
# Qt's wheels need these libraries from a Linux system. Install the missing ones as root, or else name them.
set -eu
[ "$(uname)" = Linux ] || exit 0

present=$(PATH="$PATH:/sbin:/usr/sbin" ldconfig -p)
libraries=""
packages=""
while read -r library package; do
    case "$present" in
        *"$library "*) ;;
        *) libraries="$libraries $library" packages="$packages $package" ;;
    esac
done <<LIST
libEGL.so.1 libegl1
libGL.so.1 libgl1
libX11-xcb.so.1 libx11-xcb1
libdbus-1.so.3 libdbus-1-3
libfontconfig.so.1 libfontconfig1
libglib-2.0.so.0 libglib2.0-0
libxcb-cursor.so.0 libxcb-cursor0
libxcb-icccm.so.4 libxcb-icccm4
libxcb-image.so.0 libxcb-image0
libxcb-keysyms.so.1 libxcb-keysyms1
libxcb-randr.so.0 libxcb-randr0
libxcb-render-util.so.0 libxcb-render-util0
libxcb-shape.so.0 libxcb-shape0
libxcb-sync.so.1 libxcb-sync1
libxcb-xfixes.so.0 libxcb-xfixes0
libxcb-xkb.so.1 libxcb-xkb1
libxkbcommon-x11.so.0 libxkbcommon-x11-0
LIST
[ -n "$packages" ] || exit 0

if ! command -v apt-get >/dev/null; then
    echo "Qt needs these libraries. Install them with your package manager, then try again:$libraries" >&2
    exit 1
elif [ "$(id -u)" != 0 ]; then
    echo "Qt needs system libraries. Run this, then try again:" >&2
    echo "    sudo apt-get install$packages" >&2
    exit 1
fi
echo "Installing the system libraries that Qt needs:$packages"
apt-get update -qq
# shellcheck disable=SC2086  # one word per package
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $packages >/dev/null
