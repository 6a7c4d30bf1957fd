"""Runs a study, and rewrites its tables after each run."""

import sys
from collections.abc import Mapping
from pathlib import Path

from mmengine.config import Config

from mmfacedet.engine.study import tables
from mmfacedet.engine.study.cost import (
    INPUT_SIDE,
    describe_device,
    measure_cost,
)
from mmfacedet.engine.study.runs import ConfigRuns
from mmfacedet.engine.study.summary import summarise_scores
from mmfacedet.media.output_directory import OutputDirectory


class Study:
    """Compares configs with the first one, over the seeds 0 to N - 1.

    Args:
        configs: By row label.
        output: Receives the runs and the tables.
        table_name: The stem of the table files.
    """

    def __init__(
        self,
        configs: Mapping[str, Config],
        seed_count: int,
        output: OutputDirectory,
        table_name: str,
    ) -> None:
        self.seeds, self.output = range(seed_count), output
        self.table_paths = {
            suffix: output.root / f'{table_name}.{suffix}'
            for suffix in ('md', 'csv', 'tex')
        }
        output.check_replaceable(self.table_paths.values())
        self.config_runs = [
            ConfigRuns(name, cfg, output.root) for name, cfg in configs.items()
        ]
        # This builds each model, so an invalid one fails before any training.
        self.costs = [measure_cost(cfg) for cfg in configs.values()]
        self.caption = (
            'Scores in percent: mean ± standard deviation over the seeds, and '
            'the difference from the first row. * marks a difference above '
            "the sum of both rows' standard deviations. Size and PyTorch "
            "latency are the fused network's, for one image of "
            f'{INPUT_SIDE} x {INPUT_SIDE} ({describe_device()}).'
        )

    def complete_runs(self) -> None:
        """Run what is missing; every config gets a seed before the next."""
        for seed in self.seeds:
            for runs in self.config_runs:
                if runs.read_scores(seed) is None:
                    directory = runs.get_run_directory(seed)
                    print(f'Running {directory}', file=sys.stderr, flush=True)
                    runs.complete_run(seed)
                    self.write_tables()

    def write_tables(self) -> list[tables.Row]:
        """Tabulate the finished runs, and return the rows."""
        rows = self._build_rows()
        texts = dict(
            md=tables.format_markdown(rows, self.caption),
            csv=tables.format_csv(rows),
            tex=tables.format_latex(rows, self.caption),
        )
        contents: dict[Path, bytes] = {
            self.table_paths[suffix]: text.encode(errors='replace')
            for suffix, text in texts.items()
        }
        self.output.write_files(contents)
        return rows

    def _build_rows(self) -> list[tables.Row]:
        rows: list[tables.Row] = []
        baseline_scores: list[dict[str, float]] = []
        for runs, cost in zip(self.config_runs, self.costs, strict=True):
            scores_by_seed = {
                seed: scores
                for seed in self.seeds
                if (scores := runs.read_scores(seed)) is not None
            }
            all_scores = list(scores_by_seed.values())
            rows.append(
                dict(
                    config=runs.name,
                    directory=str(runs.get_run_directory(0).parent),
                    seeds=list(scores_by_seed),
                    metrics=summarise_scores(all_scores, baseline_scores),
                    **cost,
                )
            )
            if len(rows) == 1:
                baseline_scores = all_scores
        return rows
