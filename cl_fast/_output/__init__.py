"""The issues, the mask and the scores of an audit, as tables and arrays."""
