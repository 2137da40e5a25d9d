"""Times each way to append, across sizes and densities. Figures are milliseconds."""

import argparse

import report
from cub_peer import find_cub

import clcoop
from clcoop.cli.append import Appenders, Job


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--powers", type=int, nargs="+", help="sizes, as powers of two")
    parser.add_argument("--percents", type=float, nargs="+", default=[50, 1], help="shares pushed")
    options = parser.parse_args()

    queue = clcoop.default_queue()
    report.print_device(queue)
    full = report.full_power(queue)
    tuned, cub = Appenders(queue), find_cub(queue.device)
    with report.portable_path():
        portable = Appenders(queue)

    has_heading = False
    for percent in options.percents:
        for power in options.powers or [*range(10, full - 2, 4), full]:
            job = Job(queue, 2**power, percent / 100)
            contenders = [tuned.atomic_inc(job), tuned.push(job), tuned.staged(job)]
            with report.portable_path():
                contenders += [
                    portable.push(job, "portable push"),
                    portable.staged(job, "portable staged"),
                ]
            contenders += [cub.select(job)] if cub else []
            if not has_heading:
                report.print_heading("Items", "Pushed", *(each.name for each in contenders))
                has_heading = True
            report.print_row(
                f"2^{power}", f"{percent:g}%", *report.checked_milliseconds(contenders)
            )


if __name__ == "__main__":
    main()
