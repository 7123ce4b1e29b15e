#!/usr/bin/env bash
# Lints the Windows build, and runs its tests under Wine, with those on a real cuDNN wheel and a real Python.
set -euo pipefail
# shellcheck source=scripts/toolchain.sh
source "$(dirname "$0")/../../scripts/toolchain.sh"

scripts/windows.sh clippy --all-targets -- -D warnings
scripts/windows.sh test-real

# Wine has no PowerShell, so its commands are run by PowerShell 7 for Linux.
[ -x "$tools/powershell/bin/pwsh" ] || micromamba create -q -y -p "$tools/powershell" -c conda-forge powershell
micromamba run -p "$tools/powershell" cargo test --test powershell -- --ignored
