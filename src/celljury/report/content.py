"""What a report is made from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pandas as pd

from celljury.models.card import Card
from celljury.report.findings import Finding
from celljury.stats import Analysis
from celljury.stats.screening import FlagsByGroup

Figures = dict[str, tuple[str, str]]
"""The caption and the SVG of each figure, by file stem."""


@dataclass(frozen=True)
class Picture:
    image: str
    caption: str
    jpeg: bytes


@dataclass(frozen=True, eq=False)
class Conclusions:
    analysis: Analysis
    findings: list[Finding]
    tables: dict[str, pd.DataFrame]
    """`robustness`, `count_error` and, where animals are the unit, `variance`."""
    figures: Figures
    methods: str


@dataclass(frozen=True, eq=False)
class MarkerSection:
    name: str
    card: Card
    frozen: bool
    majority: bool
    partly_ignored: int
    """The number of images with areas that were left out."""
    agreement: dict[str, pd.DataFrame]
    """The tables of the consensus step; empty without outlines."""
    figures: Figures
    images: pd.DataFrame
    flags_by_group: FlagsByGroup
    to_annotate: list[str]
    galleries: dict[str, list[Picture]]


@dataclass(frozen=True, eq=False)
class Review:
    """In `comparisons` and `counts`, the columns that end in `_uncorrected` are without the review."""

    groups: pd.DataFrame
    comparisons: pd.DataFrame
    counts: pd.DataFrame
    log: pd.DataFrame
    unapplied: list[str]
    """Images and markers that were reviewed, and that the study no longer has."""


@dataclass(frozen=True, eq=False)
class Report:
    title: str
    mark: str
    """A warning that all outputs carry; usually empty."""
    conclusions: Conclusions | None
    withheld: list[str]
    problems: list[str]
    notes: list[str]
    markers: list[MarkerSection]
    pairs: list[tuple[str, str, float]]
    """The inner and the outer marker, and the share of an inner cell that an outer one must hold."""
    stack: str
    measures: pd.DataFrame
    history: list[dict[str, Any]]
    review: Review | None = None
