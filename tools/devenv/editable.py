"""Make the environment run the checkout's sources, so that a Python edit needs no build."""

import shlex

from devenv.paths import BIN, ENV, PYTHON, ROOT
from devenv.state import write_if_changed

SOURCE_FOLDERS = ("python", "tools")
SCRIPTS = {"refluent": "refluent_tools.driver", "refluent-opt": "refluent_tools.opt"}

# Both a shell script and a Python one, because a `#!` line cannot hold a path with spaces.
_LAUNCHER = """\
#!/bin/sh
'''exec' {python} "$0" "$@"
' '''
import sys

from {module} import main

if __name__ == "__main__":
    sys.exit(main())
"""


def install() -> None:
    search_path = "".join(f"{ROOT / folder}\n" for folder in SOURCE_FOLDERS)
    site_packages = ENV / "lib" / PYTHON.resolve().name / "site-packages"
    write_if_changed(site_packages / "refluent-checkout.pth", search_path)
    for name, module in SCRIPTS.items():
        launcher = _LAUNCHER.format(python=shlex.quote(str(PYTHON)), module=module)
        write_if_changed(BIN / name, launcher, mode=0o755)
