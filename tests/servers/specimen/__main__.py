"""A lawful MCP server for the tests. `--break NAME` plants the fault of that name.

Most faults are named after the rule that they break.
"""

import argparse

import faults
import stdio
from core import HANDSHAKE, STATELESS, Server


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--break", dest="faults", action="append", default=[])
    parser.add_argument("--speaks", nargs="+", default=[*HANDSHAKE, STATELESS])
    parser.add_argument("--log", help="append every byte that is read to this file")
    parser.add_argument("--with", dest="features", action="append", default=[])
    parser.add_argument("--port", type=int, help="serve HTTP here, in place of stdio")
    parser.add_argument("--certificate", help="serve HTTPS with this key and certificate")
    options = parser.parse_args()
    faults.PLANTED.update(options.faults)
    faults.FEATURES.update(options.features)
    if options.port:
        # Imported late: the HTTP modules would double the time of each start on stdio.
        import web

        web.serve(Server(options.speaks), options.port, options.certificate)
    else:
        stdio.serve(Server(options.speaks), options.log)


main()
