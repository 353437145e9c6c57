"""Gold labels and metrics. This layer never knows how a label was made."""
