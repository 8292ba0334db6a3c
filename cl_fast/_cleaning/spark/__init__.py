"""Cleans a Spark DataFrame by Spark's own join and writer, so that every type and all metadata stay as they are.

In these modules the user's columns are named c0, c1 and so on, as Spark takes a dot in a name for a field access. Rows
and the plan's entries are joined by a column `key`.
"""
