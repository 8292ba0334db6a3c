"""Three clusters, with every seventh label wrong."""

import numpy as np
from sklearn.datasets import make_blobs

X, TRUTH = make_blobs(600, centers=3, cluster_std=0.7, random_state=0)
Y = np.where(np.arange(600) % 7 == 0, (TRUTH + 1) % 3, TRUTH)
