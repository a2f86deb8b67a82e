"""Install conda packages with no conda client: `rattler_install.py PREFIX CHANNEL SPEC...`.

Runs as a script, in the virtual environment that has py-rattler.
"""

import asyncio
import sys

import rattler


async def install(prefix: str, channel: str, specs: list[str]) -> None:
    print(f"Solving {len(specs)} requirements", flush=True)
    # Given as strings, specs are parsed strictly, which rejects conda's `name=version=build`.
    wanted = [rattler.MatchSpec(spec, strict=False) for spec in specs]
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve([channel], wanted, virtual_packages=machine)
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"Installing {len(records)} packages (at most {megabytes:.0f} MB to fetch)", flush=True)
    await rattler.install(records, target_prefix=prefix, show_progress=True)


def main() -> None:
    prefix, channel, *specs = sys.argv[1:]
    asyncio.run(install(prefix, channel, specs))


if __name__ == "__main__":
    main()
