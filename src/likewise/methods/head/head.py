"""Kernel ridge on several views, mixed by held-out likelihood, then refined by the table's own rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from likewise.methods.head.blocks import blocks
from likewise.methods.head.centres import Centres
from likewise.methods.head.graph import influence, mix, settle
from likewise.methods.head.ridge import Ridge
from likewise.methods.head.space import Points
from likewise.methods.head.views import VIEWS
from likewise.methods.stacking import fit_weights

MAX_LANDMARKS = 2500
ENOUGH_CHECKS, MAX_CHECKS = 30, 1200
FOLDS = 6
SPREADING, SPREADING_STEPS = 0.7, 2
# The final mix of the views' logits, the centres' scores, and a lift for small classes: what is expected, give or take.
FINAL_PRIOR, FINAL_SPREAD, FINAL_LEAST = np.array([0.6, 0.6, 0.25]), np.array([0.3, 0.4, 0.2]), np.array([0.05, 0, 0])


@dataclass(frozen=True)
class Fitted:
    head: "Head"
    logits: np.ndarray  # for every point
    checks: np.ndarray  # points whose label was held out
    held_out: np.ndarray  # their logits when it was


@dataclass(frozen=True)
class Head:
    landmarks: Points
    weights: dict[str, np.ndarray]  # per view, times its say
    settled: dict[str, np.ndarray]  # per smoothed view, the anchors' scores one step short of fully spread
    centres: Centres
    lift: np.ndarray
    final: np.ndarray

    def logits(self, points: Points) -> np.ndarray:
        total = np.zeros((len(points), len(self.lift)), np.float32)
        for name, weights in self.weights.items():
            scores = VIEWS[name].scores(points, self.landmarks, weights)
            total += mix(scores, points.links[name], self.settled[name], SPREADING) if name in self.settled else scores
        return self.refined(total, points.compact)

    def refined(self, logits: np.ndarray, compact: np.ndarray) -> np.ndarray:
        return self.final[0] * logits + self.final[1] * self.centres.scores(compact) + self.final[2] * self.lift


def fit_head(points: Points, rows: np.ndarray, targets: np.ndarray, checkable: np.ndarray, seed: int = 0) -> Fitted:
    """Fit to the given rows of `points`, whose `targets` are probabilities.

    Only `checkable` rows are held out to weigh the views: a label's name teaches, but is no sample of the table.
    """
    rows, targets, checks = _arrange(rows, targets, checkable, np.random.default_rng(seed))
    labels, classes = targets[checks].argmax(1), targets.shape[1]
    landmarks = points[rows[:MAX_LANDMARKS]]
    ridges, says = _fit_views(points, landmarks, rows, targets, checks)

    # The centres learn from guesses that the checks' labels helped to make, so they need folds of their own.
    count = -(-FOLDS * len(checks) // len(rows)) if len(rows) > MAX_LANDMARKS else FOLDS
    folds = [fold for fold in (np.argsort(labels, kind="stable")[f::count] for f in range(count)) if len(fold)]
    logits = np.zeros((len(points), (len(folds) + 1) * classes), np.float32)
    weights, settled = {}, {}
    for name, say in says.items():
        ridge = ridges.pop(name)
        weights[name] = say * ridge.weights
        scores = VIEWS[name].scores(points, landmarks, say * np.hstack([ridge.weights, *map(ridge.without, folds)]))
        if VIEWS[name].smoothed:
            anchors = settle(scores, points.links[name], SPREADING, SPREADING_STEPS)
            settled[name] = anchors[:, :classes].copy()
            for block in blocks(len(points)):
                logits[block] += mix(scores[block], points.links[name][block], anchors, SPREADING)
        else:
            logits += scores
        del scores
    scale = _unchecked_scale(logits[:, :classes], rows, len(checks))
    weights, settled = ({name: scale * array for name, array in arrays.items()} for arrays in (weights, settled))
    logits *= scale
    whole, *partial = np.hsplit(logits, len(folds) + 1)

    scatter = points.compact.T @ points.compact
    at_folds = np.zeros((len(checks), classes, len(FINAL_PRIOR)), np.float32)
    for fold, some in zip(folds, partial, strict=True):
        kept, out = np.delete(np.arange(len(rows)), checks[fold]), rows[checks[fold]]
        centres, lift = _learn_from_guesses(points, scatter, some, rows[kept], targets[kept])
        at_folds[fold] = np.dstack(np.broadcast_arrays(some[out], centres.scores(points.compact[out]), lift))
    final = fit_weights(at_folds, labels, FINAL_PRIOR, FINAL_SPREAD, least=FINAL_LEAST)
    centres, lift = _learn_from_guesses(points, scatter, whole, rows, targets)
    head = Head(landmarks, weights, settled, centres, lift, final)
    logits = head.refined(whole, points.compact)
    scale = _unchecked_scale(logits, rows, len(checks))
    return Fitted(replace(head, final=scale * final), scale * logits, rows[checks], at_folds @ (scale * final))


def _fit_views(
    points: Points, landmarks: Points, rows: np.ndarray, targets: np.ndarray, checks: np.ndarray
) -> tuple[dict[str, Ridge], dict[str, float]]:
    """Each view's ridge, and the says of those that earn one."""
    views = {name: view for name, view in VIEWS.items() if not view.smoothed or name in points.links}
    labels, classes = targets[checks].argmax(1), targets.shape[1]
    centred, checked = targets - np.float32(1 / classes), points[rows[checks]]
    ridges, held_out = {}, []
    for name, view in views.items():
        ridges[name] = Ridge.fit(
            lambda some, view=view: view.kernel(points[rows[some]], landmarks),  # type: ignore[misc]
            len(landmarks),
            centred,
            checks,
            view.penalty,
        )
        if view.smoothed:
            pulls = influence(rows[checks], points.links[name], SPREADING, SPREADING_STEPS)
            parts = (pulls[:, some].toarray() @ view.kernel(points[some], landmarks) for some in blocks(len(points)))
            at_checks = sum(parts, np.zeros((1, 1), np.float32))
        else:
            at_checks = view.kernel(checked, landmarks)
        held_out.append(ridges[name].leaving_each_out(at_checks))
    trust = np.array([view.trust for view in views.values()])
    prior = 3.5 * np.log(max(classes, 3)) * trust / trust.sum()
    says = fit_weights(np.dstack(held_out), labels, prior, 3.0, least=0.02 * prior)
    earned = (says >= 0.05 * prior) | (says == says.max())
    return ridges, {name: say for name, say, kept in zip(views, says.tolist(), earned, strict=True) if kept}


def _unchecked_scale(logits: np.ndarray, taught: np.ndarray, checks: int) -> float:
    """Without checks, nothing fixes the logits' scale, and it differs tenfold between tables.

    This factor pulls their mean top probability toward the accuracy that names or single examples tend to reach.
    """
    some, chance = logits[np.delete(np.arange(len(logits)), taught)[:2000]], 1 / logits.shape[1]
    if checks >= ENOUGH_CHECKS or not len(some):
        return 1.0
    scales = np.geomspace(0.2, 20, 21)
    tops = [softmax(scale * some, axis=1).max(1).mean() for scale in scales]
    wanted = chance + 0.45 * (1 - chance) + 0.4 * (np.interp(1, scales, tops) - chance)
    return float(np.interp(wanted, tops, scales) ** (1 - checks / ENOUGH_CHECKS))


def _arrange(
    rows: np.ndarray, targets: np.ndarray, checkable: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Order the rows to take from each class in turn, so that every class has landmarks. Draw the checks."""
    order = random.permutation(len(rows))
    labels = targets.argmax(1)
    order = order[np.argsort(rank_within(labels[order]), kind="stable")]
    # Holding out a class's only example would show how the head does on a class that it has never seen.
    sizes = np.bincount(labels[checkable], minlength=targets.shape[1])
    checks = np.flatnonzero((checkable & (sizes[labels] > 1))[order])
    return rows[order], targets[order].astype(np.float32), np.sort(random.permutation(checks)[:MAX_CHECKS])


def rank_within(groups: np.ndarray) -> np.ndarray:
    """For each item, how many earlier items are in its group."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


def _learn_from_guesses(
    points: Points, scatter: np.ndarray, logits: np.ndarray, rows: np.ndarray, targets: np.ndarray
) -> tuple[Centres, np.ndarray]:
    """The centres, and a lift for the classes that few rows are guessed to be in: ridge and graph both starve them."""
    shares = softmax(logits, axis=1)
    shares[rows] = targets
    lift = -np.log((shares.sum(0) + 1) / (len(shares) + shares.shape[1]))
    shares = softmax(2 * logits + lift, axis=1)
    shares[rows] = targets
    return Centres.fit(points.compact, scatter, shares), lift
