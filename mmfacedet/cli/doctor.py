"""Check the installation, and suggest a fix if it is broken."""

import argparse

from mmfacedet.cli.result import CommandResult, add_json_flag


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_json_flag(parser)


def run(args: argparse.Namespace) -> CommandResult:
    from dataclasses import asdict

    from mmfacedet.diagnosis import diagnose_installation

    diagnosis = diagnose_installation()
    fields = {
        name: value for name, value in diagnosis.versions.items() if value
    }
    fields['install'] = diagnosis.install
    if diagnosis.device:
        ran_on = ' and '.join(diagnosis.nms_ran_on) or 'no device'
        fields['device'] = diagnosis.device
        fields['NMS'] = f"{diagnosis.nms}'s, correct on {ran_on}"
    width = max(map(len, fields))
    lines = [f'{name:<{width}}  {value}' for name, value in fields.items()]
    lines += [
        '\nProblem: {cause}\nRemedy:  {remedy}'.format_map(problem)
        for problem in diagnosis.problems
    ] or ['\nNo problem found.']
    return CommandResult(
        asdict(diagnosis), '\n'.join(lines), int(bool(diagnosis.problems))
    )
