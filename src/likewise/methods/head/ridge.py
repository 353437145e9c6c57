"""Kernel ridge regression, with held-out predictions in closed form."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from likewise.methods.head.blocks import blocks


@dataclass(frozen=True)
class Ridge:
    """`checks` are the examples that can be held out. Every other array's "checks" axis follows their order."""

    weights: np.ndarray  # landmarks x classes
    pull: np.ndarray  # landmarks x checks: how a check's target moves the weights
    slack: np.ndarray  # checks x checks: one less the hat matrix
    residuals: np.ndarray  # checks x classes

    @classmethod
    def fit(
        cls,
        kernel: Callable[[slice], np.ndarray],
        landmarks: int,
        targets: np.ndarray,
        checks: np.ndarray,
        penalty: float,
    ) -> "Ridge":
        """`kernel` gives some examples' rows of examples x landmarks. The landmarks are the first examples."""
        among = kernel(slice(landmarks))
        if len(targets) == landmarks:
            inverse = np.linalg.inv(among + penalty * np.eye(landmarks, dtype=np.float32))
            weights, pull = inverse @ targets, inverse[:, checks]
            return cls(weights, pull, penalty * pull[checks], penalty * weights[checks])
        # The normal equations square the condition number, so they are summed in float64.
        system, wanted = penalty * among + 1e-4 * np.eye(landmarks), np.zeros((landmarks, targets.shape[1]))
        at_checks = np.empty((len(checks), landmarks), np.float32)
        for rows in blocks(len(targets)):
            some, here = kernel(rows).astype(np.float64), (rows.start <= checks) & (checks < rows.stop)
            system += some.T @ some
            wanted += some.T @ targets[rows]
            at_checks[here] = some[checks[here] - rows.start]
        solved = np.linalg.solve(system, np.hstack([wanted, at_checks.T])).astype(np.float32)
        weights, pull = map(np.ascontiguousarray, np.hsplit(solved, [targets.shape[1]]))
        slack = np.eye(len(checks), dtype=np.float32) - at_checks @ pull
        return cls(weights, pull, slack, targets[checks] - at_checks @ weights)

    def leaving_each_out(self, kernel: np.ndarray) -> np.ndarray:
        """Row i of `kernel` (checks x landmarks), scored by the fit that lacks check i."""
        lever = np.einsum("ij,ji->i", kernel, self.pull) / np.diag(self.slack)
        return kernel @ self.weights - lever[:, None] * self.residuals

    def without(self, fold: np.ndarray) -> np.ndarray:
        """The weights of the fit that lacks these checks."""
        return self.weights - self.pull[:, fold] @ np.linalg.solve(self.slack[np.ix_(fold, fold)], self.residuals[fold])
