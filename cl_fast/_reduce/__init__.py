"""Step 4: what is learnt of the whole data set: thresholds, the joint, and the cuts."""
