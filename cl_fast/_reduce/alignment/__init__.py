"""Refuses labels and probabilities that do not belong together. docs/inputs.md says what each check can see.

Wrong labels are what an audit is for, so each check looks for a pattern that label noise does not make. The checks go
by the joint, and by samples that are drawn in the joint's own pass. Each task chooses those that suit it.
"""
