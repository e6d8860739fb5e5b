"""Figures, all drawn by matplotlib in the look that `style` sets.

A network is drawn by `network`, a plan by `plan` and a study's experiment by `comparison`. The
charts of the reports are in `charts`.
"""
