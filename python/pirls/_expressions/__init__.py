"""Evaluating one variable of a formula, such as `log(x + 1)`, on a table."""
