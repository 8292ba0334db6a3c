"""The rules that choose which rows to flag."""
