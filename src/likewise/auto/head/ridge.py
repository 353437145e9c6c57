"""Kernel ridge regression, with held-out predictions in closed form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from likewise.blocks import blocks


@dataclass(frozen=True)
class Ridge:
    """`validation` are the examples that can be held out. Arrays with an axis for them follow their order."""

    weights: np.ndarray  # landmarks x classes
    influence: np.ndarray  # landmarks x validation: how a row's target moves the weights
    one_minus_hat: np.ndarray  # validation x validation
    residuals: np.ndarray  # validation x classes

    @classmethod
    def fit(
        cls,
        kernel: Callable[[slice], np.ndarray],
        landmarks: int,
        targets: np.ndarray,
        validation: np.ndarray,
        penalty: float,
    ) -> "Ridge":
        """`kernel` gives some examples' rows of examples x landmarks. The landmarks are the first examples."""
        among = kernel(slice(landmarks))
        if len(targets) == landmarks:
            inverse = np.linalg.inv(among + penalty * np.eye(landmarks, dtype=np.float32))
            weights, influence = inverse @ targets, inverse[:, validation]
            return cls(weights, influence, penalty * influence[validation], penalty * weights[validation])
        # The normal equations square the condition number, so they are summed in float64.
        system, wanted = penalty * among + 1e-4 * np.eye(landmarks), np.zeros((landmarks, targets.shape[1]))
        at_validation = np.empty((len(validation), landmarks), np.float32)
        for rows in blocks(len(targets)):
            some, here = kernel(rows).astype(np.float64), (rows.start <= validation) & (validation < rows.stop)
            system += some.T @ some
            wanted += some.T @ targets[rows]
            at_validation[here] = some[validation[here] - rows.start]
            del some  # before the next one is made
        solved = np.linalg.solve(system, np.hstack([wanted, at_validation.T])).astype(np.float32)
        weights, influence = map(np.ascontiguousarray, np.hsplit(solved, [targets.shape[1]]))
        one_minus_hat = np.eye(len(validation), dtype=np.float32) - at_validation @ influence
        return cls(weights, influence, one_minus_hat, targets[validation] - at_validation @ weights)

    def leaving_each_out(self, kernel: np.ndarray) -> np.ndarray:
        """Row i of `kernel` (validation x landmarks), scored by the fit that lacks validation row i."""
        leverage = np.einsum("ij,ji->i", kernel, self.influence) / np.diag(self.one_minus_hat)
        return kernel @ self.weights - leverage[:, None] * self.residuals

    def leaving_groups_out(self, kernel: np.ndarray, groups: Sequence[np.ndarray]) -> np.ndarray:
        """The first row of each group of validation rows, scored by the fit that lacks the whole group."""
        scores = self.leaving_each_out(kernel)
        for group in (group for group in groups if len(group) > 1):
            moved = np.linalg.solve(self.one_minus_hat[np.ix_(group, group)], self.residuals[group])
            scores[group[0]] = kernel[group[0]] @ self.weights - kernel[group[0]] @ self.influence[:, group] @ moved
        return scores[[group[0] for group in groups]]

    def without(self, fold: np.ndarray) -> np.ndarray:
        """The weights of the fit that lacks these validation rows."""
        return self.weights - self.influence[:, fold] @ np.linalg.solve(
            self.one_minus_hat[np.ix_(fold, fold)], self.residuals[fold]
        )
