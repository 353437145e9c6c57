"""Kernel ridge regression, with held-out predictions in closed form."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve


@dataclass(frozen=True)
class Ridge:
    """`checks` are the examples that can be held out. Every other array's "checks" axis follows their order."""

    weights: np.ndarray  # landmarks x classes
    pull: np.ndarray  # landmarks x checks: how a check's target moves the weights
    slack: np.ndarray  # checks x checks: one less the hat matrix
    residuals: np.ndarray  # checks x classes

    @classmethod
    def fit(cls, kernel: np.ndarray, targets: np.ndarray, checks: np.ndarray, penalty: float) -> "Ridge":
        """`kernel` is examples x landmarks, and the landmarks are the first examples."""
        examples, landmarks = kernel.shape
        picks = np.zeros((examples, len(checks)), np.float32)
        picks[checks, np.arange(len(checks))] = 1
        wanted = np.hstack([targets, picks])
        if examples == landmarks:
            system = kernel + penalty * np.eye(landmarks, dtype=np.float32)
        else:  # the normal equations square the condition number
            wide = kernel.astype(np.float64)
            system = wide.T @ wide + penalty * wide[:landmarks] + 1e-4 * np.eye(landmarks)
            wanted = np.hstack([kernel.T @ targets, kernel[checks].T])
        solved = cho_solve(cho_factor(system, check_finite=False), wanted, check_finite=False).astype(np.float32)
        weights, pull = np.hsplit(solved, [targets.shape[1]])
        slack = np.eye(len(checks), dtype=np.float32) - kernel[checks] @ pull
        return cls(np.ascontiguousarray(weights), pull, slack, targets[checks] - kernel[checks] @ weights)

    def leaving_each_out(self, kernel: np.ndarray) -> np.ndarray:
        """Row i of `kernel` (checks x landmarks), scored by the fit that lacks check i."""
        lever = np.einsum("ij,ji->i", kernel, self.pull) / np.diag(self.slack)
        return kernel @ self.weights - lever[:, None] * self.residuals

    def without(self, fold: np.ndarray) -> np.ndarray:
        """The weights of the fit that lacks these checks."""
        return self.weights - self.pull[:, fold] @ np.linalg.solve(self.slack[np.ix_(fold, fold)], self.residuals[fold])
