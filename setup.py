"""Builds mmfacedet, or mmfacedet-lite if ``MMFACEDET_LITE`` is 1.

Both hold the same files and differ in their dependencies. The metadata is
here because the ``[project]`` table of pyproject.toml needs a fixed name.
"""

import os
import re
from pathlib import Path

from setuptools import find_packages, setup


def read_requirements(name: str) -> list[str]:
    return Path(f'requirements/{name}.txt').read_text().splitlines()


def read_version() -> str:
    source = Path('mmfacedet/__init__.py').read_text(encoding='utf-8')
    return re.findall(r"__version__ = '(.+)'", source)[0]


LITE = os.environ.get('MMFACEDET_LITE') or '0'
if LITE not in ('0', '1'):
    raise SystemExit(f'MMFACEDET_LITE must be 0 or 1, not {LITE!r}')
CONFIG_DIRECTORIES = sorted({p.parent for p in Path('configs').rglob('*.py')})

setup(
    name='mmfacedet-lite' if LITE == '1' else 'mmfacedet',
    version=read_version(),
    description='Small-face detection on MMYOLO and MMDetection',
    long_description=Path('README.md').read_text(encoding='utf-8'),
    long_description_content_type='text/markdown',
    license_expression='GPL-3.0-only',
    license_files=['LICENSE'],
    python_requires='>=3.10',
    packages=[
        *find_packages(include=['mmfacedet', 'mmfacedet.*']),
        *('.'.join(('mmfacedet', *path.parts)) for path in CONFIG_DIRECTORIES),
    ],
    package_dir={'mmfacedet.configs': 'configs'},
    package_data={'mmfacedet': ['py.typed', 'assets/*', 'weights/*']},
    entry_points={'console_scripts': ['mmfacedet = mmfacedet.cli:main']},
    install_requires=(
        read_requirements('lite')
        if LITE == '1'
        else [*read_requirements('runtime'), 'mmcv-lite==2.0.1']
    ),
)
