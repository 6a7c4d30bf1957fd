from pathlib import Path

from mmfacedet.media.traversal import walk_files


def test_walk_files_visits_each_directory_once_despite_link_cycles(tmp_path):
    root = tmp_path / 'root'
    for name in 'sibling/x', 'root/b', 'root/a/c', 'root/.d/e', 'root/f/g':
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (root / 'a/self').symlink_to('self')
    (root / 'a/to_root').symlink_to(root)
    (root / 'a/to_ancestor').symlink_to(tmp_path)
    paths = walk_files(root, lambda path: Path(path).name == 'f')
    names = [Path(path).relative_to(root).as_posix() for path in paths]
    assert names == ['b', 'a/c', 'a/self']
