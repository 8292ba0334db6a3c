"""Before step 3, for features: a linear model is cross-validated on them, and then read as their logits."""
