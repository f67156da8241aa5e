"""Finished fits: their statistics, tests, summaries, plots and pickles."""
