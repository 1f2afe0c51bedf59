"""The models of one change, fitted to a series: their summaries, draws and PyMC form."""
