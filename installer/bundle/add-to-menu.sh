#!/bin/sh
# Puts Dubito, where it lies now, in this user's menu of applications.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
menu=${XDG_DATA_HOME:-$HOME/.local/share}/applications
mkdir -p "$menu"
cat > "$menu/dubito.desktop" <<ENTRY
[Desktop Entry]
Type=Application
Name=Dubito
Comment=Label and score medical images with a model that shows its doubts
Exec="$here/dubito"
Icon=$here/dubito.svg
Categories=Science;MedicalSoftware;
StartupWMClass=Dubito
ENTRY
echo "Dubito is in your menu. To take it out, delete $menu/dubito.desktop."
