"""The same as ``mmfacedet test``."""

import sys

from mmfacedet.cli import main

if __name__ == '__main__':
    sys.exit(main(['test', *sys.argv[1:]]))
