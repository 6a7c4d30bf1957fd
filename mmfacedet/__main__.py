"""``python -m mmfacedet``, which is also what torchrun can start."""

import sys

from mmfacedet.cli import main

if __name__ == '__main__':
    sys.exit(main())
