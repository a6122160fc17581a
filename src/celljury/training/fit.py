"""The training loop of one member, for every recipe."""

from __future__ import annotations

import copy
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from celljury.core.files import atomic
from celljury.core.progress import Progress, silent
from celljury.models.recipes import Recipe
from celljury.models.store import Weights
from celljury.training import schedule as schedules
from celljury.training.atlas import Atlas
from celljury.training.crops import choose, cut
from celljury.training.device import mixed_precision, own_stream
from celljury.training.learner import Learner
from celljury.training.loss import loss
from celljury.training.network import Network

_CURVE_POINTS = 8
_PUBLISHED_EPOCHS = 36
_SAVE_EVERY_S = 15
_BACKGROUND_LOGIT = -3.0


@dataclass(frozen=True, eq=False)
class Job:
    """What determines a member."""

    recipe: Recipe
    steps: int
    seed: tuple[int, int]
    """The ensemble's seed and the member's number."""
    images: tuple[int, ...]
    """The images of the atlas to learn from."""
    start: Weights | None = None


@dataclass(frozen=True, eq=False)
class Fitted:
    weights: Weights
    curve: tuple[tuple[int, float], ...]


def fit(
    job: Job,
    atlas: Atlas,
    *,
    score: Callable[[int, Weights], float],
    on_step: Callable[[int], None],
    state_file: Path,
    progress: Progress = silent,
    threads: int = 1,
) -> Fitted:
    """Train a member, going on from `state_file` if an earlier attempt left one.

    `score` is called with the step and the weights a few times, for the learning curve. The published recipe
    returns the weights that scored highest; the others return the last. Every batch depends on the seed and
    the step alone, so an interrupted training ends with the weights of an undisturbed one.
    """
    torch.set_num_threads(threads)
    with own_stream(atlas.device):
        return _fit(job, atlas, score, on_step, state_file, progress)


def _fit(
    job: Job,
    atlas: Atlas,
    score: Callable[[int, Weights], float],
    on_step: Callable[[int], None],
    state_file: Path,
    progress: Progress,
) -> Fitted:
    network = _initial_network(job).to(atlas.device)
    state = torch.load(state_file, map_location="cpu", weights_only=True) if state_file.exists() else None
    peak_rate = None
    if job.recipe.published:
        peak_rate = state["peak_rate"] if state else find_learning_rate(network, job, atlas, progress)
        schedule = schedules.one_cycle(network, job.steps, peak_rate)
    else:
        schedule = schedules.compact_schedule(network, job.steps, fine_tuning=job.start is not None)
    done, curve, best = 0, [], None
    if state:
        done, curve, best = state["done"], state["curve"], state["best"]
        network.load_state_dict(state["network"])
        schedule.restore(state["optimisers"])

    learner = Learner(network, schedule, atlas, job.recipe)
    every, saved_at = (
        math.ceil(job.steps / (_PUBLISHED_EPOCHS if job.recipe.published else _CURVE_POINTS)),
        time.monotonic(),
    )
    for step in range(done + 1, job.steps + 1):
        learner.learn(step - 1, _choices(job, atlas, step))
        if (step % every == 0 or step == job.steps) and not math.isnan(f1 := score(step, network.weights())):
            if job.recipe.published and all(f1 >= earlier for _, earlier in curve):
                best = copy.deepcopy(network.state_dict())
            curve.append((step, round(f1, 4)))
        if step == job.steps or time.monotonic() - saved_at > _SAVE_EVERY_S * (
            20 if job.recipe.published else 1
        ):
            state = {"done": step, "curve": curve, "best": best, "peak_rate": peak_rate}
            with atomic(state_file) as draft, draft.open("wb") as file:
                torch.save(state | {"network": network.state_dict(), "optimisers": schedule.state()}, file)
            saved_at = time.monotonic()
        on_step(step)
    if best:
        network.load_state_dict(best)
    on_step(job.steps)
    return Fitted(network.weights(), tuple(curve))


def find_learning_rate(network: Network, job: Job, atlas: Atlas, progress: Progress) -> float:
    """Sweep the rate on a copy of the network. The loss is always that of one batch, since batches differ more
    than rates do."""
    trial, steps, losses = copy.deepcopy(network), min(job.steps, max(20, job.steps // 16)), []
    learner = Learner(trial, schedules.rate_sweep(trial, steps), atlas, job.recipe)
    images, planes = cut(atlas, torch.from_numpy(_choices(job, atlas, 0)).to(atlas.device), job.recipe)
    for step in range(steps):
        learner.learn(step, _choices(job, atlas, step + 1))
        with torch.no_grad(), mixed_precision(images.device):
            losses.append(loss(trial(images), planes).item())
        progress(f"Finding the learning rate of member {job.seed[1]}", step + 1, steps)
    return schedules.found_rate(losses)


def _initial_network(job: Job) -> Network:
    if job.start is not None:
        return Network(job.recipe.architecture, job.start)
    network = Network(job.recipe.architecture, int(np.random.default_rng(job.seed).integers(2**31)))
    if not job.recipe.published:
        torch.nn.init.constant_(network.get_parameter("head.bias"), _BACKGROUND_LOGIT)
    return network


def _choices(job: Job, atlas: Atlas, step: int) -> np.ndarray:
    return choose(atlas, job.images, job.recipe, np.random.default_rng([*job.seed, step]))
