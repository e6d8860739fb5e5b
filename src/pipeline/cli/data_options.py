"""This module defines the options that `fit` and `compare` share."""

import click

from pipeline.cli.parameters import FOLDER, PATH, flag, seed_option, together
from pipeline.cli.table_options import node_options, row_options, table_options

file_and_folder = together(
    click.argument("path", metavar="FILE", type=PATH),
    click.option("--out", type=FOLDER, required=True, help="The folder for the results."),
)
common_options = together(
    table_options,
    row_options,
    node_options,
    flag("--hide-undecided", "Draw only the edges that are present."),
    flag("--log-odds", "Give the figures' keys in log odds ratios, not in couplings."),
    click.option("--threads", type=click.IntRange(1), help="[default: all]"),
    seed_option,
)
