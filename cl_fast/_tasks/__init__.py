"""The kinds of labels that can be audited."""
