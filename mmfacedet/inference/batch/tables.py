"""The outputs that hold all sources: JSON, CSV, COCO and counts."""

import contextlib
import csv
import json
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from mmfacedet.inference.batch.records import (
    CSV_COLUMNS,
    FORMAT_VERSION,
    Record,
    convert_to_coco,
    escape_csv_name,
    format_csv_rows,
    list_coco_categories,
)
from mmfacedet.inference.sources import Source, escape_path
from mmfacedet.media.output_directory import OutputDirectory

# The output types that need every face's coordinates.
RECORD_TYPES = frozenset(('json', 'csv', 'coco'))


class _JsonList:
    """Writes the items of a list, one on each line."""

    def __init__(self, file: TextIO) -> None:
        self.file, self.item_count = file, 0

    def append_item(self, item: dict[str, Any]) -> None:
        separator = ',\n' if self.item_count else '\n'
        self.file.write(separator + json.dumps(item))
        self.item_count += 1


class Tables(contextlib.ExitStack):
    """Writes rows immediately; the files appear if the block succeeds.

    Args:
        paths: The file of each output type. Other types are ignored.
        with_ids: Whether the CSV file has the column ``id``.
        class_names: The model's classes, if it has several.
    """

    def __init__(
        self,
        directory: OutputDirectory,
        paths: Mapping[str, Path],
        with_ids: bool,
        class_names: Sequence[str] | None = None,
    ) -> None:
        super().__init__()
        self._directory, self._paths = directory, paths
        self._with_ids, self._class_names = with_ids, class_names or ()

    def __enter__(self) -> 'Tables':
        try:
            self._open_tables()
        except BaseException as error:
            self.__exit__(type(error), error, error.__traceback__)
            raise
        return self

    def add_source(
        self,
        source: Source,
        records: Iterable[Record],
        count_rows: Iterable[Iterable[object]],
    ) -> None:
        """Add a source's images or frames, and its count rows.

        Those have the frame, time and count, and then each class's count.
        """
        name = escape_path(source.path)
        for record in records:
            if 'json' in self._paths:
                self._images.append_item(dict(file=name, **record))
            if 'csv' in self._paths:
                rows = format_csv_rows(name, record, self._with_ids)
                self._faces.writerows(rows)
            if 'coco' in self._paths:
                self._add_coco_image(source, record)
        if 'counts' in self._paths:
            name = escape_csv_name(name)
            self._counts.writerows([name, *row] for row in count_rows)

    def _open_tables(self) -> None:
        if 'json' in self._paths:
            file = self._open_file('json')
            file.write(f'{{"format": {FORMAT_VERSION}, "images": [')
            self._images = _JsonList(file)
            self.callback(file.write, '\n]}\n')
        # Excel needs the byte order mark to read the names as UTF-8.
        if 'csv' in self._paths:
            self._faces = csv.writer(self._open_file('csv', 'utf-8-sig'))
            columns = CSV_COLUMNS + ('id',) * self._with_ids
            self._faces.writerow(
                columns + ('class',) * bool(self._class_names)
            )
        if 'counts' in self._paths:
            self._counts = csv.writer(self._open_file('counts', 'utf-8-sig'))
            by_class = [f'count_{name}' for name in self._class_names]
            self._counts.writerow(
                ('file', 'frame', 'time', 'count', *by_class)
            )
        if 'coco' in self._paths:
            file = self._open_file('coco')
            categories = list_coco_categories(self._class_names)
            file.write(
                '{"info": {"description": "Detected by mmfacedet"}, '
                f'"licenses": [], "categories": {json.dumps(categories)}'
                ',\n"images": ['
            )
            # The annotations follow all images, so they wait in another file.
            buffer = self.enter_context(
                tempfile.TemporaryFile('w+', dir=self._directory.root)  # noqa: SIM115
            )
            self._coco_images = _JsonList(file)
            self._annotations = _JsonList(buffer)
            self.callback(self._finish_coco)

    def _open_file(self, output_type: str, encoding: str = 'utf-8') -> TextIO:
        writer = self._directory.write(self._paths[output_type])
        path = self.enter_context(writer)
        return self.enter_context(
            path.open('w', encoding=encoding, newline='')
        )

    def _add_coco_image(self, source: Source, record: Record) -> None:
        # `source.name` may have a number that the file does not.
        name = source.name.with_name(source.path.name).as_posix()
        if 'frame' in record:
            name += f'/{record["frame"]:06}.jpg'
        image_id = self._coco_images.item_count + 1
        size = {key: record[key] for key in ('width', 'height')}
        self._coco_images.append_item(
            dict(id=image_id, file_name=escape_path(name), **size)
        )
        for face in record['faces']:
            ids = dict(id=self._annotations.item_count + 1, image_id=image_id)
            self._annotations.append_item(ids | convert_to_coco(face))

    def _finish_coco(self) -> None:
        file, buffer = self._coco_images.file, self._annotations.file
        file.write('\n],\n"annotations": [')
        buffer.seek(0)
        shutil.copyfileobj(buffer, file)
        file.write('\n]}\n')
