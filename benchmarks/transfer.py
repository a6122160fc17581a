"""Transfer to a lab that the starting model has not seen: python benchmarks/transfer.py [frozen|tuned]"""

import sys

import numpy as np
from labs import CFOS_LABS, SMALL_LABS, annotated, fine_tuned, pooled, published_f1, show, trained, wue1_split

from celljury.inference.ensemble import Ensemble
from celljury.models.recipes import GENERAL


def frozen():
    """Ensembles of two members each stand in for the shipped `cfos`, which has seen all three labs."""
    for lab in CFOS_LABS:
        others = pooled([other for other in CFOS_LABS if other != lab])
        model = trained(f"cfos-without-{lab}", others, GENERAL, balance=True, members=2, keep_all=True)
        ensemble = Ensemble.of(model)
        fields = wue1_split()[1] if lab == "lab-wue1" else annotated(lab)
        found = [ensemble.find(field.pixels).cells for field in fields]
        f1 = [published_f1(lab, field, cells.labels()) for field, cells in zip(fields, found, strict=True)]
        show(f"{lab}: F1 of a frozen ensemble of the other two labs", np.mean(f1), "≥ 0.75")
        errors = [
            len(cells) / len(field.reference.cells) - 1 for field, cells in zip(fields, found, strict=True)
        ]
        show(f"{lab}: its count error, signed", np.mean(errors))


def tuned():
    for lab in SMALL_LABS:
        fields = annotated(lab)
        for title, model in (
            ("from scratch", trained(f"{lab}-scratch", fields)),
            ("fine-tuned", fine_tuned(lab)),
        ):
            verdict = model.card.verdict
            show(
                f"{lab}: out-of-fold F1 {title}",
                verdict.f1,
                f"{model.card.training.steps} steps; {len(verdict.passed)} of 5 pass; validated: {verdict.validated}",
            )


if __name__ == "__main__":
    for part in (frozen, tuned):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
