"""Finding, describing and reading microscope images, and writing label images."""

from celljury.images.channel import Channel, choose_channel, open_channel
from celljury.images.find import Found, ImageRef, find_images, is_image_file
from celljury.images.info import ImageInfo, describe
from celljury.images.opened import keeping_open
from celljury.images.write import write_labels, write_map

__all__ = [
    "Channel",
    "Found",
    "ImageInfo",
    "ImageRef",
    "choose_channel",
    "describe",
    "find_images",
    "is_image_file",
    "keeping_open",
    "open_channel",
    "write_labels",
    "write_map",
]
