"""Outlines of cells and regions, in and out: masks, label images, ImageJ ROIs, GeoJSON and points."""

from celljury.annotations.cell_counter import write_cell_counter
from celljury.annotations.geojson import write_geojson
from celljury.annotations.imagej import write_rois
from celljury.annotations.masks import read_stack_labels, write_png_labels
from celljury.annotations.outlines import Outline, Outlines, Point
from celljury.annotations.read import (
    is_outline_file,
    read_area,
    read_labels,
    read_outlines,
    read_regions,
    require_areas,
)

__all__ = [
    "Outline",
    "Outlines",
    "Point",
    "is_outline_file",
    "read_area",
    "read_labels",
    "read_outlines",
    "read_regions",
    "read_stack_labels",
    "require_areas",
    "write_cell_counter",
    "write_geojson",
    "write_png_labels",
    "write_rois",
]
