"""Walks a config's nested settings, and the files that it inherits."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mmengine.config import Config, ConfigDict

from mmfacedet.shipped import get_mmyolo_config_dir


def iterate_dicts(node: Any) -> Iterator[ConfigDict]:
    """Yield every dict at or below a config's node."""
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    if isinstance(node, (list, tuple)):
        for child in node:
            yield from iterate_dicts(child)


def is_mmyolo_file(path: Path) -> bool:
    return path.resolve().is_relative_to(get_mmyolo_config_dir().resolve())


def list_config_files(path: Path) -> list[Path]:
    """Return a config's file and its bases, up to the first MMYOLO files."""
    files = [path]
    for base in (
        [] if is_mmyolo_file(path) else Config._get_base_files(str(path))
    ):
        base_path, _ = Config._get_cfg_path(base, str(path))
        files += list_config_files(Path(base_path))
    return files
