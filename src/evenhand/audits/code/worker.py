"""A process that examines one job after another. Its first line of input is the catalogue."""

import contextlib
import sys

from evenhand.audits.code.attributes import Catalogue
from evenhand.audits.code.examiner import Examiner
from evenhand.audits.code.items import Examined, Job


def main() -> None:
    lines, answers = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr
    with contextlib.closing(Examiner(Catalogue.model_validate_json(next(lines)))) as examiner:
        for line in lines:
            try:
                answer = examiner.examine(Job.model_validate_json(line)).model_dump_json()
            except Exception as error:  # One odd function must not end an audit of a thousand.
                failed = f"the search itself failed ({type(error).__name__})"
                answer = Examined(obstacle=failed).model_dump_json()
            answers.write(answer.encode() + b"\n")
            answers.flush()


if __name__ == "__main__":
    main()
