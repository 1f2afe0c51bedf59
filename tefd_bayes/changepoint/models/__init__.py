"""The models: each one's evidence in closed form, its draws, and its PyMC form."""
