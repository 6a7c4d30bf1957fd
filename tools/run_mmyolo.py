"""Run one of MMYOLO's own scripts. Other arguments are passed on to it."""

import argparse
import sys

from mmfacedet.engine.mmyolo_tools import SCRIPTS, run_mmyolo_tool
from mmfacedet.errors import InputError

if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument('script', choices=SCRIPTS)
    parser.add_argument('config', help="a file or a bundled config's name")
    parser.add_argument('--data-root', metavar='DIR')
    args, arguments = parser.parse_known_args()
    try:
        run_mmyolo_tool(args.script, args.config, arguments, args.data_root)
    except InputError as error:
        sys.exit(f'{args.script}: {error}')
