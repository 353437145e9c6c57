"""Kernel ridge on several views, mixed by held-out likelihood, then refined by the table's own rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import softmax

from likewise.auto.head.calibration import softmax_in_place
from likewise.auto.head.centres import Centres
from likewise.auto.head.copies import validation_groups
from likewise.auto.head.graph import influence, mix, settle
from likewise.auto.head.ridge import Ridge
from likewise.auto.head.space import Points
from likewise.auto.head.stacking import fit_weights
from likewise.auto.head.views import VIEWS
from likewise.blocks import blocks

MAX_LANDMARKS = 2500
ENOUGH_VALIDATION = 30
FOLDS = 6
SPREADING, SPREADING_STEPS = 0.7, 2
SPREAD_COLUMNS, SCALE_ROWS = 128, 2000
# The final mix of the views' logits, the centres' scores, and a lift for small classes: what is expected, give or take.
FINAL_PRIOR, FINAL_SPREAD, FINAL_LEAST = np.array([0.6, 0.6, 0.25]), np.array([0.3, 0.4, 0.2]), np.array([0.05, 0, 0])


@dataclass(frozen=True)
class Fitted:
    stack: "StackedRidge"
    logits: np.ndarray  # for every point
    validation: np.ndarray  # points whose label was held out; of near copies, one
    held_out: np.ndarray  # their logits when it was


@dataclass(frozen=True)
class StackedRidge:
    landmarks: Points
    weights: dict[str, np.ndarray]  # per view, times the view's weight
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


def fit_stacked(
    points: Points, rows: np.ndarray, targets: np.ndarray, can_validate: np.ndarray, seed: int = 0
) -> Fitted:
    """Fit to the given rows of `points`, whose `targets` are probabilities.

    Only rows that `can_validate` weigh the views: a label's name teaches, but is no sample of the table.
    """
    random, given, classes = np.random.default_rng(seed), targets.argmax(1), targets.shape[1]
    order = random.permutation(len(rows))
    order = order[np.argsort(rank_within(given[order]), kind="stable")]  # so that every class has landmarks
    taught, rows, given = rows, rows[order], given[order]
    validation, groups = validation_groups(points.compact, rows, given, can_validate[order], random)
    scored = validation[[group[0] for group in groups]]
    labels, landmarks = given[scored], points[rows[:MAX_LANDMARKS]]
    ridges, view_weights = _fit_views(points, landmarks, rows, targets[order], validation, groups)

    # The centres learn from pseudo-labels that the validation rows helped to make, so they need folds of their own.
    count = -(-FOLDS * len(validation) // len(rows)) if len(rows) > MAX_LANDMARKS else FOLDS
    _, first_seen, among_seen = np.unique(labels, return_index=True, return_inverse=True)
    by_label = np.argsort(first_seen[among_seen], kind="stable")  # whatever order the labels were listed in
    folds = [by_label[f::count] for f in range(min(count, len(by_label)))]
    members = [np.concatenate([groups[group] for group in fold]) for fold in folds]
    # Of very many examples, most are neither anchors nor held out. Those are scored last, and only once.
    free = np.delete(np.arange(len(points)), rows)
    anchors = np.arange(max((links.shape[1] for links in points.links.values()), default=0))
    needed = np.unique(np.r_[anchors, free, rows[validation]])
    place = np.searchsorted(needed, np.arange(len(points)))  # of a needed point, among those
    by_fit, weights, settled = _score_views(points, needed, landmarks, ridges, view_weights, members)
    first_scale = _unvalidated_scale(by_fit[place[free[:SCALE_ROWS]], :classes], len(scored))
    for array in (by_fit, *weights.values(), *settled.values()):
        array *= first_scale
    whole, *partial = np.hsplit(by_fit, len(folds) + 1)
    scatter = points.compact.T @ points.compact

    def learn(some: np.ndarray, guessed: np.ndarray) -> tuple[Centres, np.ndarray]:
        return _learn_from_pseudo_labels(points.compact, scatter, taught, targets, guessed, some[place[guessed]])

    at_folds = np.zeros((len(scored), classes, len(FINAL_PRIOR)), np.float32)
    for turn, (fold, left_out) in enumerate(zip(folds, members, strict=True)):
        (centres, lift), out = learn(partial[turn], np.r_[free, rows[validation[left_out]]]), rows[scored[fold]]
        sources = partial[turn][place[out]], centres.scores(points.compact[out]), lift
        at_folds[fold] = np.dstack(np.broadcast_arrays(*sources))
    final = fit_weights(at_folds, labels, FINAL_PRIOR, FINAL_SPREAD, least=FINAL_LEAST)
    stack = StackedRidge(landmarks, weights, settled, *learn(whole, free), final)
    logits, others = np.empty((len(points), classes), np.float32), np.delete(np.arange(len(points)), needed)
    for block in blocks(len(needed)):
        logits[needed[block]] = stack.refined(whole[block], points.compact[needed[block]])
    del by_fit, whole, partial
    for block in blocks(len(others)):
        logits[others[block]] = stack.logits(points[others[block]])
    logits *= (scale := _unvalidated_scale(logits[free[:SCALE_ROWS]], len(scored)))
    return Fitted(replace(stack, final=scale * final), logits, rows[scored], at_folds @ (scale * final))


def _score_views(
    points: Points,
    rows: np.ndarray,
    landmarks: Points,
    ridges: dict[str, Ridge],
    view_weights: dict[str, float],
    folds: list[np.ndarray],
) -> tuple[np.ndarray, dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The rows' logits under the whole fit and then without each fold; and the stack's `weights` and `settled`."""
    weights = {name: weight * ridges[name].weights for name, weight in view_weights.items()}
    classes, settled = next(iter(weights.values())).shape[1], {}
    logits = np.zeros((len(rows), (len(folds) + 1) * classes), np.float32)
    for name, weight in view_weights.items():
        ridge = ridges.pop(name)
        every_fit = np.hstack([ridge.weights, *map(ridge.without, folds)])
        scores = VIEWS[name].scores(points, landmarks, weight * every_fit, rows)
        if VIEWS[name].smoothed:
            settled[name] = _spread(scores, points.links[name][rows], classes)
        logits += scores
        del scores
    return logits, weights, settled


def _spread(scores: np.ndarray, links: sparse.csr_array, classes: int) -> np.ndarray:
    """Spread the scores over the graph, in place. Gives the anchors' first `classes` columns, one step short."""
    settled = np.empty((links.shape[1], classes), np.float32)
    for start in range(0, scores.shape[1], SPREAD_COLUMNS):
        columns = slice(start, start + SPREAD_COLUMNS)
        own = scores[:, columns].copy()
        anchors = settle(own, links, SPREADING, SPREADING_STEPS)
        scores[:, columns] = mix(own, links, anchors, SPREADING)
        settled[:, columns] = anchors[:, : max(0, classes - start)]
    return settled


def _fit_views(
    points: Points,
    landmarks: Points,
    rows: np.ndarray,
    targets: np.ndarray,
    validation: np.ndarray,
    groups: list[np.ndarray],
) -> tuple[dict[str, Ridge], dict[str, float]]:
    """Each view's ridge, and the weights of those that earn one. `targets` is overwritten."""
    views = {name: view for name, view in VIEWS.items() if not view.smoothed or name in points.links}
    labels, classes = targets[validation[[group[0] for group in groups]]].argmax(1), targets.shape[1]
    centred, validation_points = targets.astype(np.float32, copy=False), points[rows[validation]]
    centred -= 1 / classes
    ridges, held_out = {}, []
    for name, view in views.items():
        ridges[name] = Ridge.fit(
            lambda some, view=view: view.kernel(points[rows[some]], landmarks),  # type: ignore[misc]
            len(landmarks),
            centred,
            validation,
            view.penalty,
        )
        if view.smoothed:
            influences = influence(rows[validation], points.links[name], SPREADING, SPREADING_STEPS)
            parts = (
                influences[:, some].toarray() @ view.kernel(points[some], landmarks) for some in blocks(len(points))
            )
            at_validation = sum(parts, np.zeros((1, 1), np.float32))
        else:
            at_validation = view.kernel(validation_points, landmarks)
        held_out.append(ridges[name].leaving_groups_out(at_validation, groups))
    trust = np.array([view.trust for view in views.values()])
    prior = 3.5 * np.log(max(classes, 3)) * trust / trust.sum()
    view_weights = fit_weights(np.dstack(held_out), labels, prior, 3.0, least=0.02 * prior)
    earned = (view_weights >= 0.05 * prior) | (view_weights == view_weights.max())
    return ridges, {
        name: weight for name, weight, kept in zip(views, view_weights.tolist(), earned, strict=True) if kept
    }


def _unvalidated_scale(some: np.ndarray, validation: int) -> float:
    """Without validation rows, nothing fixes the logits' scale, and it differs tenfold between tables.

    This factor pulls `some` unlabelled rows' mean top probability toward what names or single examples tend to reach.
    """
    chance = 1 / some.shape[1]
    if validation >= ENOUGH_VALIDATION or not len(some):
        return 1.0
    scales = np.geomspace(0.2, 20, 21)
    tops = [softmax(scale * some, axis=1).max(1).mean() for scale in scales]
    wanted = chance + 0.45 * (1 - chance) + 0.4 * (np.interp(1, scales, tops) - chance)
    return float(np.interp(wanted, tops, scales) ** (1 - validation / ENOUGH_VALIDATION))


def rank_within(groups: np.ndarray) -> np.ndarray:
    """For each item, how many earlier items are in its group."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


def _learn_from_pseudo_labels(
    vectors: np.ndarray,
    scatter: np.ndarray,
    taught: np.ndarray,
    targets: np.ndarray,
    guessed: np.ndarray,
    logits: np.ndarray,
) -> tuple[Centres, np.ndarray]:
    """The centres, and a lift for the classes that few rows are guessed to be in: ridge and graph both starve them.

    The `guessed` rows count by their logits, and the other taught ones by their targets.
    """
    kept = np.isin(taught, guessed, invert=True).astype(np.float32)
    sizes = kept @ targets
    lift = -np.log((sizes + softmax_in_place(logits.copy()).sum(0) + 1) / (len(vectors) + len(sizes)))
    probabilities = softmax_in_place(2 * logits + lift)
    sums = probabilities.T @ vectors[guessed]
    for block in blocks(len(taught)):
        sums += targets[block].T @ (vectors[taught[block]] * kept[block, None])
    return Centres.of_sums(vectors, scatter, sizes + probabilities.sum(0), sums), lift
