"""How well the image score tells damaged and foreign images from clean ones: python benchmarks/quality.py

The score was tuned on the development images of lab-wue1 with the damage in TUNED (pass "tuned" to see those).
It is reported on the test images, with the other kinds of damage.
"""

import sys

import cv2
import numpy as np
import tifffile
from labs import LABS, SMALL_LABS, annotated, fine_tuned, show, trained, wue1_split
from scipy.stats import mannwhitneyu

from celljury.inference import quality
from celljury.inference.ensemble import Ensemble
from celljury.workflow.train import typical_features

RANDOM = np.random.default_rng(0)


def painted(image, draw, blur_px):
    """Add shapes that `draw` paints, in units of the image's median."""
    layer = np.zeros(image.shape, np.float32)
    draw(layer)
    return image + cv2.GaussianBlur(layer, (0, 0), blur_px) * np.median(image)


def points(count):
    return RANDOM.integers(50, 974, (count, 2)).tolist()


def fold(image):
    band = np.zeros(image.shape, np.float32)
    cv2.line(band, (0, points(1)[0][0]), (1023, points(1)[0][0]), (1,), 60)
    return image + cv2.GaussianBlur(band, (0, 0), 5) * 1.5 * image[::-1]


def foreign(folder):
    images = [
        tifffile.imread(path) if path.suffix == ".tif" else cv2.imread(path, 0)
        for path in sorted((LABS / folder).iterdir())
    ]
    return lambda _: images[RANDOM.integers(len(images))].reshape(1024, 1024, -1).max(axis=2)


def rescaled(factor):
    return lambda image: cv2.resize(
        image, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    )[:1024, :1024]


TUNED = {
    "Gaussian blur": lambda image: cv2.GaussianBlur(image, (0, 0), 2),
    "saturation": lambda image: image * 6,
    "fold": fold,
    "round debris": lambda image: painted(
        image, lambda layer: [cv2.circle(layer, p, 22, (6,), -1) for p in points(3)], 2
    ),
    "pixels half as large": rescaled(2),
    "pixels twice as large": rescaled(0.5),
    "parvalbumin": foreign("lab-wue1/parvalbumin/images"),
}
UNTUNED = {
    "motion blur": lambda image: cv2.blur(image, (1, 11)),
    "defocus with fresh noise": lambda image: cv2.blur(image, (15, 15)) + RANDOM.normal(0, 2, image.shape),
    "median filter": lambda image: cv2.medianBlur(image, 5),
    "JPEG at quality 15": lambda image: cv2.imdecode(
        cv2.imencode(".jpg", image.astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 15])[1], 0
    ),
    "overexposed corner": lambda image: image * (1 + 14 * (np.indices(image.shape).sum(axis=0) / 2048) ** 4),
    "fibre": lambda image: painted(
        image, lambda layer: cv2.polylines(layer, [np.array(points(4))], False, (5,), 5), 1.5
    ),
    "rim of a bubble": lambda image: painted(
        image, lambda layer: cv2.circle(layer, points(1)[0], 200, (3,), 14), 3
    ),
    "precipitate": lambda image: painted(
        image, lambda layer: [cv2.circle(layer, p, 3, (8,), -1) for p in points(300)], 1
    ),
    "scan stripes": lambda image: image * RANDOM.uniform(0.5, 1.5, (64, 1)).repeat(16, axis=0),
    "inverted": lambda image: 255 - image,
    "magnified 1.6 times": rescaled(1.6),
    "reduced to a third": rescaled(1 / 3),
    "zebrafish GABA": foreign("lab-wue2/images"),
}


def assessor(ensemble, typical):
    def assess(image):
        pixels = image.clip(0, 255).round().astype(np.uint8)
        levels = ensemble.levels([pixels], None)
        return quality.assess(
            quality.features(pixels, levels, ensemble.find(pixels), ensemble.plan, None), typical
        )

    return assess


def auroc(damaged, clean):
    return mannwhitneyu([q.score for q in damaged], [q.score for q in clean]).statistic / (
        len(damaged) * len(clean)
    )


if __name__ == "__main__":
    development, test = wue1_split()
    kinds, fields = (TUNED, development[::3]) if "tuned" in sys.argv else (UNTUNED, test)
    ensemble = Ensemble.of(trained("wue1-default-0", development))
    assess = assessor(ensemble, typical_features(development, ensemble))
    clean, every = [assess(field.pixels) for field in fields], []
    for title, damage in kinds.items():
        found = [assess(damage(field.pixels.astype(np.float32))) for field in fields]
        show(
            f"AUROC, {title}",
            auroc(found, clean),
            f"{sum(bool(q.flag) for q in found)} of {len(found)} flagged",
        )
        every += found
    show("AUROC, all kinds", auroc(every, clean), "≥ 0.9")
    show("Share of damaged images flagged", np.mean([bool(q.flag) for q in every]))
    show("Share of clean images flagged", np.mean([bool(q.flag) for q in clean]), f"≤ 0.05, of {len(clean)}")
    if kinds is UNTUNED:
        for lab in SMALL_LABS:
            own = annotated(lab)
            ensemble = Ensemble.of(fine_tuned(lab))
            flags = [
                assessor(ensemble, typical_features([f for f in own if f is not left], ensemble))(
                    left.pixels
                ).flag
                for left in own
            ]
            show(
                f"Share of clean images flagged, {lab}, typical of the other four",
                np.mean(list(map(bool, flags))),
            )
