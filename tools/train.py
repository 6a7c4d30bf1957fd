"""The same as ``mmfacedet train``."""

import sys

from mmfacedet.cli import main

if __name__ == '__main__':
    sys.exit(main(['train', *sys.argv[1:]]))
